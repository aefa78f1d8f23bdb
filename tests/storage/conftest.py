import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from moto.server import ThreadedMotoServer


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
        if not self.refused():
            self.server.objects[self.path] = body
            self.answer(200, b"")

    def do_GET(self):
        self.server.requests.append(self.headers)
        fault = self.server.script.pop(0) if self.server.script else None
        body = self.server.objects.get(self.path)
        if self.refused():
            return
        if isinstance(fault, int) or body is None:
            self.answer(fault or 404, b"<Error><Code>AccessDenied</Code></Error>")
        elif fault == "close":
            self.answer(200, body[: len(body) // 2], len(body))
        else:
            self.answer(200, body[::-1] if fault == "change" else body)

    def refused(self):
        if any("checksum" in name.lower() or "trailer" in name.lower() for name in self.headers):
            self.answer(501, b"<Error><Code>NotImplemented</Code></Error>")
            return True
        return False

    def answer(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.objects, server.script, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setattr("rbstats.storage.transfer._PAUSES", (0, 0))
        yield server
        server.shutdown()
