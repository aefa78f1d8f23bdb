"""S3, through boto3's usual credentials, profiles, retries and ``AWS_ENDPOINT_URL``."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import boto3
import botocore.session
from boto3.exceptions import S3UploadFailedError
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from rbstats.errors import InputError, UsageError, naming
from rbstats.phrases import excerpt
from rbstats.read.storage import progress
from rbstats.read.storage.files import cache_folder, check_size
from rbstats.read.storage.transfer import (
    CHUNK,
    TIMEOUT_SECONDS,
    WORKERS,
    InterruptedTransferError,
    download,
    in_parallel,
)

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
    "PermanentRedirect": _WRONG_REGION,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "AllAccessDisabled": "all access to it has been disabled. Check the bucket's name, or ask its "
    "owner",
    "SlowDown": "the store asks for fewer requests. Try again later, or raise AWS_MAX_ATTEMPTS",
}


@dataclass(frozen=True)
class Stored:
    """An object. ``name`` is its key below the prefix that was listed."""

    key: str
    name: str
    size: int
    etag: str


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not url.startswith("s3://") or not re.fullmatch(r"[\w.-]+", bucket):
        # The address is not quoted, as what is wrong with it may be a password.
        raise UsageError(
            "this is not an S3 address. Write it as s3://BUCKET/PREFIX, and give any credentials "
            "through AWS_PROFILE or AWS_ACCESS_KEY_ID."
        )
    return bucket, key


class Bucket:
    """With no credentials at hand, requests go unsigned.

    Asking an EC2 machine for its role takes seconds anywhere else, so that is tried only after
    an unsigned request has been refused.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        with self._explained(""):
            self._client, self._signed = _client(ask_the_machine=False)

    @property
    def endpoint(self) -> str:
        return self._client.meta.endpoint_url

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def listing(self, prefix: str) -> list[Stored]:
        """The objects in the folder ``prefix``, or else the one with that very key."""
        with self._explained(prefix):
            found = self._find(prefix)
        if not found:
            raise InputError(f"{self.url(prefix)}: nothing found. Check the prefix.")
        return found

    def has(self, key: str) -> bool:
        """Whether an object or a folder is known to have exactly this name."""
        with self._explained(key):
            try:
                return bool(self._find(key))
            except exceptions.ClientError:
                return False

    def _find(self, prefix: str) -> list[Stored]:
        try:
            return self._in_folder(prefix) or self._alone(prefix)
        except exceptions.ClientError as refusal:
            # A public bucket often lets its objects be read, but not listed.
            if refusal.operation_name == "ListObjectsV2" and _status(refusal) == 403:
                with suppress(exceptions.ClientError):
                    if found := self._alone(prefix):
                        return found
            raise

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
        try:
            head = self._ask(lambda client: client.head_object(Bucket=self.name, Key=key))
        except exceptions.ClientError as error:
            if _status(error) == 404:
                return []
            raise
        return [Stored(key, key.rpartition("/")[2], head["ContentLength"], head["ETag"])]

    def cached(self, objects: Sequence[Stored]) -> list[Path]:
        """A local copy of each object, so that each version of it is downloaded once."""
        with closing(in_parallel(self._cached, objects)) as copies:
            return list(progress.tracked(copies, len(objects), "Downloading"))

    def _cached(self, stored: Stored) -> Path:
        url = self.url(stored.key)
        with naming(url):
            check_size(stored.size)
        # An ETag is not always an MD5, but it does change whenever the object does. The name is
        # a hash, so no key can lead outside the cache.
        version = repr((self.endpoint, url, stored.etag, stored.size))
        path = cache_folder() / "s3" / hashlib.sha256(version.encode()).hexdigest()
        if not (path.is_file() and path.stat().st_size == stored.size):
            download(partial(self.copy, stored.key, etag=stored.etag), url, path, size=stored.size)
        return path

    def copy(self, key: str, stream: BinaryIO, etag: str | None = None) -> None:
        """Write an object to the stream. With an ``etag``, only that very version of it."""
        with self._explained(key):
            answer = self._ask(lambda client: client.get_object(Bucket=self.name, Key=key))
        with closing(answer["Body"]) as body:
            if etag is not None and answer.get("ETag", etag).strip('"') != etag.strip('"'):
                raise InputError(f"{self.url(key)}: it changed while being read. Try again.")
            try:
                shutil.copyfileobj(body, stream, CHUNK)
            except exceptions.BotoCoreError:
                # boto3 repeats a request that fails, but not an answer that breaks off.
                raise InterruptedTransferError(f"{self.url(key)}: {_BROKE_OFF}") from None

    def upload(self, path: Path, key: str) -> None:
        with self._explained(key):
            if not self._signed:
                self._client, self._signed = _client(ask_the_machine=True)
            try:
                self._upload(path, key)
            except exceptions.ClientError as error:
                # A bucket with Object Lock takes nothing without a checksum.
                if _status(error) != 400 or not _WANTS_A_CHECKSUM.search(str(error)):
                    raise
                self._upload(path, key, ChecksumAlgorithm="CRC32")

    def _upload(self, path: Path, key: str, **extra: str) -> None:
        # Ctrl-C has to wait for boto3's threads, so they are only for a file of several parts.
        has_parts = path.stat().st_size >= TransferConfig().multipart_threshold
        config = TransferConfig(use_threads=has_parts)
        try:
            self._client.upload_file(str(path), self.name, key, ExtraArgs=extra, Config=config)
        except S3UploadFailedError as error:
            raise (error.__context__ or error) from None

    def _ask(self, request: Callable[[S3Client], _Answer]) -> _Answer:
        client, signed = self._client, self._signed
        try:
            return request(client)
        except exceptions.ClientError as error:
            if signed or _status(error) != 403:
                raise
            with self._lock:
                if not self._signed:
                    self._client, self._signed = _client(ask_the_machine=True)
            if not self._signed:
                raise
        return request(self._client)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        url = self.url(key)
        try:
            yield
        except exceptions.ClientError as error:
            raise self._refusal(url, error) from None
        except exceptions.ConnectionError:
            raise InputError(
                f"{url}: cannot reach {self.endpoint}. Check the network, and AWS_ENDPOINT_URL."
            ) from None
        except exceptions.HTTPClientError:
            raise InputError(f"{url}: {_BROKE_OFF}") from None
        except (exceptions.BotoCoreError, S3UploadFailedError, ValueError) as error:
            problem = " ".join(str(error).split()).rstrip(".")
            raise UsageError(
                f"{url}: {problem}. Check the address and your AWS settings."
            ) from None

    def _refusal(self, url: str, error: exceptions.ClientError) -> InputError:
        code, status = error.response.get("Error", {}).get("Code", ""), _status(error)
        if code in _REMEDIES:
            return InputError(f"{url}: {_REMEDIES[code]} ({code}).")
        if code == "NoSuchBucket":
            return InputError(
                f"{url}: there is no bucket {self.name} at {self.endpoint}. Check its name."
            )
        if status == 404:
            return InputError(f"{url}: nothing found. Check the address, or publish it there.")
        if status in (401, 403):
            how = f"with your credentials ({code})" if self._signed else "without credentials"
            return InputError(
                f"{url}: access was refused {how}. Check the address, and set AWS_PROFILE or "
                "AWS_ACCESS_KEY_ID to an account that has access."
            )
        said = error.response.get("Error", {}).get("Message", "").rstrip(".")
        answer = f"{status} {code}" + (f" ({excerpt(said, 200)})" if said else "")
        remedy = "Try again later" if status >= 500 else "Check the address and your AWS settings"
        return InputError(f"{url}: the store answered {answer}. {remedy}.")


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
