import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
from moto.server import ThreadedMotoServer

ETAG = '"1"'
LOCKED = "Object Lock needs a Content-MD5 or x-amz-checksum- header on each upload"


@pytest.fixture(scope="session")
def moto_endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")


@pytest.fixture
def bucket(moto_endpoint, credentials, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_endpoint)
    s3 = boto3.Session().resource("s3", endpoint_url=moto_endpoint, region_name="us-east-1")
    return s3.create_bucket(Bucket=f"test-{uuid.uuid4().hex}")


class Scripted(BaseHTTPRequestHandler):
    """A store that misbehaves to order. ``server.script`` holds what to do to the next GETs."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self.headers)
        if self.server.object_lock and not (self.has_checksum or "Content-MD5" in self.headers):
            self.error(400, "InvalidRequest", LOCKED)
        elif not self.refused():
            self.server.objects[self.path] = body
            self.answer(200, b"")

    def do_HEAD(self):
        body = self.server.objects.get(self.path)
        self.answer(404 if body is None else 200, b"", len(body or b""))

    def do_GET(self):
        self.server.requests.append(self.headers)
        if "list-type" in (query := parse_qs(urlsplit(self.path).query)):
            self.list(query.get("prefix", [""])[0])
            return
        fault = self.server.script.pop(0) if self.server.script else None
        body = self.server.objects.get(self.path)
        if self.refused():
            return
        if isinstance(fault, tuple):
            self.error(*fault)
        elif isinstance(fault, int) or body is None:
            self.error(fault or 404, "AccessDenied")
        elif fault == "stall":
            self.answer(200, body[:1], len(body))
            self.server.stalled.set()
            self.server.done.wait(60)
        elif fault == "close":
            self.answer(200, body[: len(body) // 2], len(body))
        else:
            self.answer(200, body[::-1] if fault == "change" else body)

    def list(self, prefix):
        """As a directory bucket does, or a policy that grants one folder: only with the slash."""
        if not prefix.endswith("/"):
            self.error(403, "AccessDenied")
            return
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(body)}</Size><ETag>{ETAG}</ETag></Contents>"
            for path, body in self.server.objects.items()
            if (key := path.removeprefix("/bucket/")).startswith(prefix)
        )
        self.answer(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    @property
    def has_checksum(self):
        return any("checksum" in name.lower() or "trailer" in name.lower() for name in self.headers)

    def refused(self):
        if refuses := self.has_checksum and not self.server.object_lock:
            self.error(501, "NotImplemented")
        return refuses

    def error(self, status, code, message=""):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        self.answer(status, body.encode())

    def answer(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.send_header("ETag", ETAG)
        if self.path.endswith(".gz"):  # As Apache's AddEncoding does.
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.objects, server.script, server.requests = {}, [], []
        server.object_lock, server.stalled, server.done = (
            False,
            threading.Event(),
            threading.Event(),
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setattr("rbstats.read.storage.transfer._PAUSES", (0, 0))
        monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda _: None))
        yield server
        server.done.set()
        server.shutdown()
