"""A user's session: logging in, the CSRF token, and why an answer is not the page."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit

from rbstats.model.findings import Finding
from rbstats.recording.client import Answer, Client, from_environment
from rbstats.recording.commands import without_echoes
from rbstats.recording.experiment import Step, Variant
from rbstats.recording.process import RunFailedError

_MOST_REDIRECTS = 5
_LIKE_A_LOGIN = re.compile(r"log_?-?in|sign_?-?in|sessions?/new", re.IGNORECASE)
_REFUSAL = re.compile(
    r"(?i)(?=.*(invalid|incorrect|wrong|failed|locked|try a))"
    r"(?=.*(password|credential|log ?in|account))"
)
# How Rails' helpers and scaffolds mark a form that was not accepted.
_REFUSED_FORM = re.compile(r"""(?:id|class)=["'](?:error_?[eE]xplanation|field_with_errors)\b""")
_ALERT = re.compile(
    r"""<(\w+)[^<>]*(?:id|class|role)=["'][^"'<>]*(?:alert|error)[^<>]*>(.{1,600}?)</\1>""",
    re.DOTALL,
)


@dataclass
class _Form:
    action: str
    values: dict[str, str] = field(default_factory=dict)  # What a browser would send untouched.
    inputs: list[str] = field(default_factory=list)  # What a person could fill in.


class _Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.forms: list[_Form] = []
        self.csrf_token = ""
        self._is_in_form = False
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        name, kind = given.get("name", ""), given.get("type", "text").lower()
        if tag == "meta" and name == "csrf-token":  # It serves for every form of the session.
            self.csrf_token = given.get("content", "")
        elif tag == "form":
            self.forms.append(_Form(given.get("action", "")))
            self._is_in_form = True
        elif tag in ("input", "select", "textarea") and name and self._is_in_form:
            if kind not in ("checkbox", "radio") or "checked" in given:
                self.forms[-1].values[name] = given.get("value", "")
            if kind not in ("hidden", "submit"):
                self.forms[-1].inputs.append(name)
            if name == "authenticity_token":
                self.csrf_token = self.csrf_token or given.get("value", "")

    def handle_endtag(self, tag: str) -> None:
        self._is_in_form &= tag != "form"

    def form_with(self, fields: Mapping[str, str]) -> _Form | None:
        return next((x for x in self.forms if fields.keys() <= {*x.inputs, *x.values}), None)


def start_session(user: Client, variant: Variant) -> None:
    """Log in if there is a login, and get a CSRF token if there are forms to post."""
    pages = [step.path for step in variant.mix if step.method == "GET"]
    if isinstance(variant.login, str):
        pages.insert(0, _submit_form(user, variant.login, variant))
    else:
        for step in variant.login:
            _take_step(user, step)
    if any(step.form is not None for step in variant.mix):
        tokens = (_Page(_visit(user, path)[1].text).csrf_token for path in (*pages, variant.ready))
        user.csrf_token = next(filter(None, tokens), "")


def _take_step(user: Client, step: Step) -> None:
    answer = user.send(step, keep_body=True)
    if not step.expects(answer.status):
        raise _failure(answer, step.endpoint)
    for name, pattern in step.capture.items():
        if (found := re.search(pattern, answer.text)) is None:
            raise RunFailedError(Finding("login-failed/capture", path=step.endpoint, name=name))
        user.values[name] = html.unescape(found[1] or "")


def _submit_form(user: Client, login: str, variant: Variant) -> str:
    """Gives the path of the page that the login leads to."""
    path, answer = _visit(user, login)
    if answer.status != 200:
        raise _failure(answer, path)
    page = _Page(answer.text)
    if (form := page.form_with(variant.fields)) is None:
        inputs = [name for each in page.forms for name in each.inputs] or ["none"]
        facts = {"path": path, "given": list(variant.fields), "inputs": inputs}
        raise RunFailedError(Finding("login-failed/fields", **facts))
    typed = {name: from_environment(value) for name, value in variant.fields.items()}
    body = urlencode(form.values | typed)
    action = target = _local(path, form.action)
    headers = {"Sec-Fetch-Site": "same-origin"}
    answer = user.send(Step(target, "POST", headers=headers, body=body), keep_body=True)
    if is_redirected := bool(answer.location):
        target, answer = _visit(user, _local(target, answer.location))
    # A page that is logged in may have a form with the same fields, but it is not the login's.
    again = _Page(answer.text).form_with(variant.fields)
    is_back = again and urlsplit(_local(target, again.action)).path == urlsplit(action).path
    alert = _alert_in(answer.text)
    if is_back or _REFUSAL.search(alert):
        said = without_echoes(alert, variant.typed())
        raise RunFailedError(
            Finding("login-failed/said" if said else "login-failed/again", said=said)
        )
    has_no_home_page = is_redirected and answer.status == 404
    if not (200 <= answer.status < 300 or has_no_home_page):
        raise _failure(answer, target)
    return target


def _visit(user: Client, path: str) -> tuple[str, Answer]:
    """Get a page, following redirects. Whatever host they name, only our own server is asked."""
    for _ in range(_MOST_REDIRECTS):
        answer = user.send(Step(path), keep_body=True)
        if not answer.location or (target := _local(path, answer.location)) == path:
            break
        path = target
    return path, answer


def _local(path: str, reference: str) -> str:
    parts = urlsplit(urljoin(path, reference))
    return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def _failure(answer: Answer, path: str) -> RunFailedError:
    if (
        answer.location.startswith("https:")
        and urlsplit(answer.location).path == urlsplit(path).path
    ):
        return RunFailedError(
            Finding("page-not-reached/https", endpoint=path, status=answer.status)
        )
    got = f"status {answer.status}" if answer.status else "no answer"
    return RunFailedError(Finding("login-failed/status", path=path, got=got))


def _alert_in(page: str) -> str:
    texts = (re.sub(r"<[^<>]*>", " ", found[2]) for found in _ALERT.finditer(page))
    return next(filter(None, (" ".join(html.unescape(text).split()) for text in texts)), "")[:200]


def is_expected(answer: Answer, step: Step, variant: Variant) -> bool:
    """A post that is sent to the login, or whose form comes back with errors, did no work."""
    if step.form is not None and (
        _leads_to_login(answer, variant) or _REFUSED_FORM.search(answer.text)
    ):
        return False
    return step.expects(answer.status)


def _leads_to_login(answer: Answer, variant: Variant) -> bool:
    target = urlsplit(answer.location).path
    return target == variant.login or bool(_LIKE_A_LOGIN.search(target))


def why_unexpected(answer: Answer, endpoint: str, variant: Variant) -> Finding:
    target = urlsplit(answer.location)
    if _leads_to_login(answer, variant):
        case = "logged-out" if variant.login else "login"
    elif target.scheme == "https" and "x-forwarded-proto" not in map(str.lower, variant.headers):
        case = "https"
    elif _REFUSED_FORM.search(answer.text):
        said = without_echoes(_alert_in(answer.text), variant.typed()) or "nothing"
        return Finding("page-not-reached/form", endpoint=endpoint, said=said)
    else:
        case = "redirect" if answer.location else "status"
    facts = {"endpoint": endpoint, "status": answer.status, "target": target.path}
    return Finding(f"page-not-reached/{case}", **facts)
