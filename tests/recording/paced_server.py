"""A loopback server that logs its turns: `python paced_server.py PORT NAME [HABIT]`."""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

PORT, NAME, HABIT = int(sys.argv[1]), sys.argv[2], "".join(sys.argv[3:])
served = count()


def log(path, began):
    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    with open(os.environ.get("TURNS", os.devnull), "a") as turns:
        print(NAME, path, began, time.monotonic(), os.getpid(), *cores, file=turns)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        began = time.monotonic()
        if HABIT == "dies" and next(served) > 4:
            os._exit(3)
        time.sleep(300 if HABIT == "hangs" and self.path != "/" else 0.01)
        if HABIT != "defers":
            log(self.path, began)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", "5")
        self.send_header("Server-Timing", "db;dur=4" if self.path == "/a" else "cache;desc=hit")
        if HABIT == "chatty":
            self.send_header("Server-Timing", ", ".join(f"q{n};dur=1" for n in range(40)))
            self.send_header("rbstats-timing", "allocations;count=1")
        self.end_headers()
        self.wfile.write(b"hello")
        if HABIT == "defers":
            until = time.monotonic() + 0.03
            while time.monotonic() < until:
                pass
            log(self.path, began)

    def log_message(self, *_):
        pass


if HABIT == "crashes":
    sys.exit("Boom: no database")
if HABIT == "spins" and not os.fork():
    until = time.monotonic() + 20
    while time.monotonic() < until:
        pass
    os._exit(0)
if HABIT == "forks":
    shared = os.urandom(2**26)
    if not os.fork():
        time.sleep(300)
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
