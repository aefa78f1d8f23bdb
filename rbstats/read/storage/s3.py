"""S3, through boto3's usual credentials, profiles, retries and ``AWS_ENDPOINT_URL``."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import boto3
import botocore.session
from boto3.exceptions import S3UploadFailedError
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from rbstats.errors import InputError, UsageError, naming
from rbstats.phrases import excerpt
from rbstats.read.parallel import WORKERS, download_all
from rbstats.read.storage.files import cache_folder, check_size
from rbstats.read.storage.transfer import CHUNK, TIMEOUT_SECONDS, InterruptedTransferError, download

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_Answer = TypeVar("_Answer")

_CONFIG = Config(connect_timeout=5, read_timeout=TIMEOUT_SECONDS, max_pool_connections=2 * WORKERS)
_CHECKSUM_SETTINGS = ("request_checksum_calculation", "response_checksum_validation")
_WANTS_A_CHECKSUM = re.compile("content-md5|checksum|object lock", re.IGNORECASE)

_BROKE_OFF = "the connection broke off. Try again."
_SIGN_IN_AGAIN = "your session has expired or is not valid. Sign in again, as with `aws sso login`"
_WRONG_REGION = "the bucket is in another region. Set AWS_DEFAULT_REGION to the bucket's own"
_REMEDIES = {
    "InvalidObjectState": "the object is archived. Restore it with `aws s3api restore-object`",
    "RequestTimeTooSkewed": "this machine's clock is too far from the store's. Set the clock",
    "ExpiredToken": _SIGN_IN_AGAIN,
    "InvalidToken": _SIGN_IN_AGAIN,
    "TokenRefreshRequired": _SIGN_IN_AGAIN,
    "InvalidAccessKeyId": "access was refused, as the store does not know your access key. Check "
    "AWS_ACCESS_KEY_ID or AWS_PROFILE, and AWS_ENDPOINT_URL",
    "SignatureDoesNotMatch": "access was refused, as the secret does not belong to your access "
    "key. Check AWS_SECRET_ACCESS_KEY",
    "NoSuchBucket": "there is no bucket of that name. Check it, and AWS_ENDPOINT_URL",
    "PermanentRedirect": _WRONG_REGION,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "AllAccessDisabled": "all access to it has been disabled. Check the bucket's name, or ask its "
    "owner",
    "SlowDown": "the store asks for fewer requests. Try again later, or raise AWS_MAX_ATTEMPTS",
}


class Stored(NamedTuple):
    """An object. ``name`` is its key below the prefix that was listed."""

    key: str
    name: str
    size: int
    etag: str


class Bucket:
    """The bucket of an address, and the ``key`` in it. Without credentials, requests go unsigned.

    Asking an EC2 machine for its role takes seconds anywhere else, so that is tried only after
    an unsigned request has been refused.
    """

    def __init__(self, url: str) -> None:
        self.name, _, self.key = url.removeprefix("s3://").partition("/")
        if not url.startswith("s3://") or not re.fullmatch(r"[\w.-]+", self.name):
            # The address is not quoted, as what is wrong with it may be a password.
            raise UsageError(
                "this is not an S3 address. Write it as s3://BUCKET/PREFIX, and give any "
                "credentials through AWS_PROFILE or AWS_ACCESS_KEY_ID."
            )
        with self._explained(""):
            self._client, self._signed = _client(ask_the_machine=False)

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def listing(self, prefix: str) -> list[Stored]:
        """The objects in the folder ``prefix``, or else the one with that very key."""
        with self._explained(prefix):
            try:
                found = self._in_folder(prefix)
            except exceptions.ClientError as refusal:
                # A public bucket often lets its objects be read, but not listed.
                with suppress(exceptions.ClientError):
                    if _status(refusal) == 403 and (found := self._alone(prefix)):
                        return found
                raise
            found = found or self._alone(prefix)
        if not found:
            raise InputError(f"{self.url(prefix)}: nothing found. Check the prefix.")
        return found

    def has(self, key: str) -> bool:
        """Whether an object or a folder is known to have exactly this name."""
        with suppress(InputError):
            return bool(self.listing(key))
        return False

    def _in_folder(self, prefix: str) -> list[Stored]:
        # Directory buckets, and policies that grant one folder, allow only a prefix with a slash.
        folder = prefix.rstrip("/") + "/" if prefix else ""

        def listed(client: S3Client) -> list[Any]:
            paginator = client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.name, Prefix=folder)
            return [entry for page in pages for entry in page.get("Contents", ())]

        return [
            Stored(entry["Key"], entry["Key"][len(folder) :], entry["Size"], entry["ETag"])
            for entry in self._ask(listed)
            if not entry["Key"].endswith("/")
        ]

    def _alone(self, key: str) -> list[Stored]:
        if not key or key.endswith("/"):
            return []
        head = self._ask(lambda client: client.head_object(Bucket=self.name, Key=key))
        return [Stored(key, key.rpartition("/")[2], head["ContentLength"], head["ETag"])]

    def cached(self, objects: Sequence[Stored]) -> list[Path]:
        """A local copy of each object, so that each version of it is downloaded once."""
        return download_all(self._cached, objects)

    def _cached(self, stored: Stored) -> Path:
        url = self.url(stored.key)
        with naming(url):
            check_size(stored.size)
        # An ETag is not always an MD5, but it does change whenever the object does. The name is
        # a hash, so no key can lead outside the cache.
        version = repr((self._client.meta.endpoint_url, url, stored.etag, stored.size))
        path = cache_folder() / "s3" / hashlib.sha256(version.encode()).hexdigest()
        if path.is_file() and path.stat().st_size != stored.size:
            path.unlink()
        if not path.is_file():
            download(partial(self.chunks, stored.key, stored.etag), url, path, stored.size, None)
        return path

    def chunks(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        """An object's bytes. With an ``etag``, only those of that very version."""
        with self._explained(key):
            answer = self._ask(lambda client: client.get_object(Bucket=self.name, Key=key))
        with closing(answer["Body"]) as body:
            if etag is not None and answer.get("ETag", etag).strip('"') != etag.strip('"'):
                raise InputError(f"{self.url(key)}: it changed while being read. Try again.")
            try:
                yield from body.iter_chunks(CHUNK)
            except exceptions.BotoCoreError:
                # boto3 repeats a request that fails, but not an answer that breaks off.
                raise InterruptedTransferError(f"{self.url(key)}: {_BROKE_OFF}") from None

    def upload(self, path: Path, key: str) -> None:
        # Ctrl-C has to wait for boto3's threads, so they are only for a file of several parts.
        has_parts = path.stat().st_size >= TransferConfig().multipart_threshold
        config = TransferConfig(use_threads=has_parts)
        with self._explained(key):
            if not self._signed:
                self._client, self._signed = _client(ask_the_machine=True)
            upload = partial(self._client.upload_file, str(path), self.name, key, Config=config)
            try:
                upload()
            except S3UploadFailedError as error:
                # A bucket with Object Lock takes nothing without a checksum.
                if not _WANTS_A_CHECKSUM.search(str(error.__context__)):
                    raise
                upload(ExtraArgs={"ChecksumAlgorithm": "CRC32"})

    def _ask(self, request: Callable[[S3Client], _Answer]) -> _Answer:
        signed = self._signed
        try:
            return request(self._client)
        except exceptions.ClientError as error:
            if signed or _status(error) != 403:
                raise
            self._client, self._signed = _client(ask_the_machine=True)
            if not self._signed:
                raise
        return request(self._client)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except (exceptions.ClientError, exceptions.BotoCoreError, ValueError) as error:
            raise InputError(f"{self.url(key)}: {self._advice(error)}") from None
        except S3UploadFailedError as error:
            raise InputError(
                f"{self.url(key)}: {self._advice(error.__context__ or error)}"
            ) from None

    def _advice(self, error: BaseException) -> str:
        check = "Check the address and your AWS settings."
        if isinstance(error, exceptions.ConnectionError):
            endpoint = str(error.kwargs.get("endpoint_url", "the store")).partition("?")[0]
            return f"cannot reach {endpoint}. Check the network, and AWS_ENDPOINT_URL."
        if isinstance(error, exceptions.HTTPClientError):
            return _BROKE_OFF
        if not isinstance(error, exceptions.ClientError):
            return f"{' '.join(str(error).split()).rstrip('.')}. {check}"
        code, status = error.response.get("Error", {}).get("Code", ""), _status(error)
        if code in _REMEDIES:
            return f"{_REMEDIES[code]} ({code})."
        if status == 404:
            return "nothing found. Check the address, or publish it there."
        if status in (401, 403):
            how = f"with your credentials ({code})" if self._signed else "without credentials"
            return (
                f"access was refused {how}. Check the address, and set AWS_PROFILE or "
                "AWS_ACCESS_KEY_ID to an account that has access."
            )
        said = excerpt(error.response.get("Error", {}).get("Message", ""), 200)
        remedy = "Try again later." if status >= 500 else check
        return f"the store answered {status} {code} ({said}). {remedy}"


def _status(error: exceptions.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _client(*, ask_the_machine: bool) -> tuple[S3Client, bool]:
    """A client, and whether it signs its requests."""
    core = botocore.session.get_session()
    if not ask_the_machine:
        core.get_component("credential_provider").remove("iam-role")
    session = boto3.Session(botocore_session=core)
    signed = session.get_credentials() is not None
    # Many stores refuse the checksum headers that boto3 has sent by default since 1.36.
    settings: dict[str, Any] = {
        name: "when_required"
        for name in _CHECKSUM_SETTINGS
        if f"AWS_{name.upper()}" not in os.environ and name not in core.get_scoped_config()
    }
    if not signed:
        settings["signature_version"] = UNSIGNED
    return session.client("s3", config=_CONFIG.merge(Config(**settings))), signed
