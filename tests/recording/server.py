"""A loopback server that behaves as told: `python server.py PORT MODE`."""

import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

PORT, MODE = int(sys.argv[1]), sys.argv[2]
DELAY = 0.02
served = count()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        number = next(served)
        if MODE == "dies" and number > 5:
            os._exit(3)
        if self.path == "/login":
            return self.answer(200, b'<input name="token" value="a+b">')
        if self.path == "/private" and self.headers.get("Cookie") != "session=yes":
            return self.answer(302)
        time.sleep(DELAY)
        return self.answer(500 if MODE == "500s" and number == 4 else 200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(302, cookie="session=yes" if body == b"token=a%2Bb" else "session=no")

    def answer(self, status, body=b"ok", cookie=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if cookie:
            self.send_header("Set-Cookie", f"{cookie}; HttpOnly")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


# A worker that leaves the process group, as a daemon does.
worker = subprocess.Popen(["sleep", "300"], start_new_session=True)
with open("pids", "a") as pids:
    pids.write(f"{os.getpid()}\n{worker.pid}\n")
if MODE == "never-boots":
    time.sleep(300)
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
