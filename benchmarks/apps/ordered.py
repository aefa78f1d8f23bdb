"""A server that is 6% slower if it booted first, or second: `ordered.py PORT first|second`."""

import fcntl
import os
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

# The servers of one block share a seed.
path = Path(tempfile.gettempdir(), f"rbstats-ordered-{os.environ['RBSTATS_SEED']}")
lock = path.open("w")
try:
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    place = "first"
except BlockingIOError:
    place = "second"
    path.unlink()
SECONDS = 0.002 * (1.06 if place == sys.argv[2] else 1)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        until = time.perf_counter() + SECONDS
        while time.perf_counter() < until:
            pass
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
