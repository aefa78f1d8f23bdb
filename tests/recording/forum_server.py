"""A loopback app with a login, forms and CSRF tokens: `python forum_server.py PORT [HABIT]`."""

import gzip
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs

PORT, HABIT = int(sys.argv[1]), "".join(sys.argv[2:])
SEARCH = '<form action="/search"><input name="q"></form>'
LOGIN = """<form action="/session" method="post">
<input type="hidden" name="authenticity_token" value="a+b&amp;c">
<input name="user[email]"><input type="password" name="user[password]">
<input type="checkbox" name="remember" value="1"></form>"""
served = count()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.note(self.headers["Accept-Encoding"], self.headers["X-Key"])
        path = self.path.partition("?")[0]
        if HABIT == "ssl" and self.headers["X-Forwarded-Proto"] != "https":
            return self.answer(301, Location=f"https://127.0.0.1{self.path}")
        if path == "/login":
            return self.answer(200, SEARCH + LOGIN)
        if path == "/private" and self.headers["Cookie"] != "session=in":
            return self.answer(302, Location="http://127.0.0.1/login?back=1")
        if path == "/sorry":
            return self.answer(200, '<p role="alert">Wrong password.</p>')
        if path.endswith("/404"):
            return self.answer(404)
        if path == "/rare" and HABIT == "rare" and next(served) == 7:
            return self.answer(204, **{"Content-Type": "text/html"})
        queries = 26 if HABIT == "n+1" and path == "/posts" else 2
        page = '<meta name="csrf-token" content="fresh">' + "text " * 400
        kind = "application/json" if HABIT == "json" and path == "/posts" else "text/html"
        headers = {"Content-Type": kind, "rbstats-timing": f"queries;count={queries}"}
        return self.answer(200, page, **headers)

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.note(form)
        right = {"authenticity_token": ["a+b&c"], "user[email]": ["me"]}
        if self.path == "/session" and form == right | {"user[password]": ["planted$ &word"]}:
            self.answer(302, Location="/private", **{"Set-Cookie": "session=in"})
        elif self.path == "/session" and HABIT == "home":
            self.answer(302, Location="/sorry")
        elif self.path == "/session":
            self.answer(422, f'<p class="flash alert"><b>Invalid</b> email or password.</p>{LOGIN}')
        elif self.headers["Cookie"] != "session=in" or self.headers["X-CSRF-Token"] != "fresh":
            self.answer(302, Location="/login")
        elif "post[title]" not in form:
            self.answer(200, '<div id="errorExplanation">Title is blank</div>')
        else:
            self.answer(302, Location="/posts/1")

    def answer(self, status, text="", **headers):
        body = text.encode()
        if HABIT == "gzip" and body:
            body, headers = gzip.compress(body), headers | {"Content-Encoding": "gzip"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def note(self, *more):
        with open(os.environ.get("SEEN", os.devnull), "a") as seen:
            print(self.command, self.path, *more, file=seen)

    def log_message(self, *_):
        pass


print("Use Ctrl-C to stop", flush=True)
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
