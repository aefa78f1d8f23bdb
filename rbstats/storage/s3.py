"""S3, through boto3's usual credentials, profiles and ``AWS_ENDPOINT_URL``."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import boto3
import botocore.session
from boto3.exceptions import S3UploadFailedError
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from rbstats.errors import InputError, UsageError
from rbstats.storage.transfer import (
    CHUNK,
    TIMEOUT_SECONDS,
    WORKERS,
    InterruptedTransferError,
    inside,
)

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_Answer = TypeVar("_Answer")

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=TIMEOUT_SECONDS,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=2 * WORKERS,
    # Many stores refuse the checksum headers that boto3 has sent by default since 1.36.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_SIGN_IN = "Set AWS_PROFILE or AWS_ACCESS_KEY_ID to an account that has access"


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
    if not url.startswith("s3://") or not bucket:
        raise UsageError(f"{url}: this is not an S3 address. Write it as s3://BUCKET/PREFIX.")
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
        folder = prefix.rstrip("/") + "/" if prefix else ""

        def listed(client: S3Client) -> list[Any]:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=self.name, Prefix=prefix
            )
            return [entry for page in pages for entry in page.get("Contents", ())]

        with self._explained(prefix):
            try:
                entries = [each for each in self._ask(listed) if not each["Key"].endswith("/")]
            except exceptions.ClientError as error:
                if _status(error) != 403 or not (entries := self._alone(prefix)):
                    raise
        within = [entry for entry in entries if entry["Key"].startswith(folder)]
        found = [
            Stored(
                e["Key"],
                e["Key"][len(folder) :] if within else Path(prefix).name,
                e["Size"],
                e["ETag"],
            )
            for e in within or [entry for entry in entries if entry["Key"] == prefix]
        ]
        if not found:
            raise InputError(f"{self.url(prefix)}: nothing found. Check the prefix.")
        for each in found:
            inside(each.name, self.url(prefix))
        return found

    def _alone(self, key: str) -> list[Any]:
        """A public bucket often lets its objects be read, but not listed."""
        try:
            head = self._client.head_object(Bucket=self.name, Key=key or "/")
        except exceptions.ClientError:
            return []
        return [{"Key": key, "Size": head["ContentLength"], "ETag": head["ETag"]}]

    def chunks(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        """With an ``etag``, only of that very version of the object."""
        with self._explained(key):
            answer = self._ask(lambda client: client.get_object(Bucket=self.name, Key=key))
            with closing(answer["Body"]) as body:
                if etag is not None and answer.get("ETag", etag).strip('"') != etag.strip('"'):
                    raise InputError(f"{self.url(key)}: it changed while being read. Try again.")
                yield from body.iter_chunks(CHUNK)

    def upload(self, path: Path, key: str) -> None:
        with self._explained(key):
            if not self._signed:
                self._client, self._signed = _client(ask_the_machine=True)
            try:
                self._client.upload_file(str(path), self.name, key)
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
        except (exceptions.HTTPClientError, exceptions.IncompleteReadError):
            raise InterruptedTransferError(f"{url}: the connection broke off. Try again.") from None
        except (exceptions.BotoCoreError, S3UploadFailedError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            problem = " ".join(str(error).split()).rstrip(".")
            raise UsageError(
                f"{url}: {problem}. Check the address and your AWS settings."
            ) from None

    def _refusal(self, url: str, error: exceptions.ClientError) -> InputError:
        code, status = error.response.get("Error", {}).get("Code", ""), _status(error)
        if code == "NoSuchBucket":
            return InputError(
                f"{url}: there is no bucket {self.name} at {self.endpoint}. Check its name."
            )
        if status == 404:
            return InputError(f"{url}: nothing found. Check the address, or publish it there.")
        if status in (401, 403):
            how = f"with your credentials ({code})" if self._signed else "without credentials"
            return InputError(f"{url}: access was refused {how}. {_SIGN_IN}.")
        kind = InterruptedTransferError if status >= 500 else InputError
        return kind(f"{url}: the store answered {status} {code}. Check it, and try again.")


def _status(error: exceptions.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _client(*, ask_the_machine: bool) -> tuple[S3Client, bool]:
    """A client, and whether it signs its requests."""
    core = botocore.session.get_session()
    if not ask_the_machine:
        core.get_component("credential_provider").remove("iam-role")
    session = boto3.Session(botocore_session=core)
    signed = session.get_credentials() is not None
    config = _CONFIG if signed else _CONFIG.merge(Config(signature_version=UNSIGNED))
    return session.client("s3", config=config), signed
