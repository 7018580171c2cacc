"""Who may read and who may write: the Host check, the token, and the defence against forged requests."""

import hashlib
import hmac
import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import Flask, Response, current_app, g, request, session
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, Unauthorized, UnsupportedMediaType

from ..engine.errors import InputError
from . import sign_ins

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
# A supervisor's health checks carry no token, and the sign-in page needs its style sheet.
_ANONYMOUS_ENDPOINTS = frozenset({"static", "health.healthz", "health.livez"})
OPEN_ENDPOINTS = _ANONYMOUS_ENDPOINTS | {"account.sign_in"}

ACTOR_HEADER = "Counterfarm-Actor"
UNNAMED_ACTOR = "dashboard"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    """The settings that decide who may use the dashboard. `host` and `port` are where it listens."""

    host: str = "127.0.0.1"
    port: int = 8080
    token: str = ""
    public_read: bool = False
    public_url: str = ""

    def __post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise InputError(
                f"the dashboard will not listen on {self.host or 'every address'} without a token, since "
                "other machines could reach it. Set COUNTERFARM_TOKEN to a long random text, "
                "or leave out --host."
            )

    def matches(self, offered: str) -> bool:
        """Say whether this is the farm's token, in a time that gives none of it away."""
        return bool(self.token) and hmac.compare_digest(offered.encode(), self.token.encode())

    def answers_to(self, name: str) -> bool:
        """Say whether a Host header is ours. DNS rebinding needs a domain name that a stranger controls."""
        if is_loopback(name) or name == urlsplit(self.public_url).hostname:
            return True
        if is_loopback(self.host):
            return False
        # Without public reading the token guards everything, under whatever name a proxy gives us.
        return not self.public_read or "." not in name or _address(name) is not None

    def session_key(self) -> bytes:
        """Derive the cookies' key from the token, so that sign-ins outlast a restart and end when it changes.

        Anyone can get a cookie signed with it, so the derivation is slow, against guessing offline.
        """
        if not self.token:
            return secrets.token_bytes(32)
        return hashlib.scrypt(self.token.encode(), salt=b"counterfarm session", n=2**14, r=8, p=1)


def current_access() -> Access:
    return current_app.config["ACCESS"]


def _holds_bearer() -> bool:
    # Not `request.authorization`, which takes a token with "=" in it for a list of parameters.
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    return scheme.lower() == "bearer" and current_access().matches(offered.strip())


def signed_in() -> bool:
    return g.get("signed_in_as") is not None or _holds_bearer()


def actor() -> str:
    """Return the name of whoever made this request, as they gave it in its header or at sign-in.

    The token is shared, so the name is their own word and no proof.
    """
    return g.get("named_in_header") or g.get("signed_in_as") or UNNAMED_ACTOR


def may_write() -> bool:
    access = current_access()
    return signed_in() if access.token else not access.public_read


def may_read() -> bool:
    return current_access().public_read or may_write()


def csrf_token() -> str:
    return session.setdefault("csrf", secrets.token_urlsafe(32))


def _check_host() -> None:
    name = urlsplit(f"//{request.host}").hostname or ""
    if not (current_access().answers_to(name) or _holds_bearer()):
        raise BadRequest(
            "The dashboard does not know this host name. If it is yours, put it in COUNTERFARM_PUBLIC_URL."
        )


def _identify() -> None:
    """Find out who asks, once, so that even the page for a lost database can be rendered without it."""
    # WSGI hands a header's bytes over as Latin-1.
    header = request.headers.get(ACTOR_HEADER, "").encode("latin-1", "replace")
    g.named_in_header = sign_ins.checked_name(header.decode(errors="replace"))
    if "sign_in" in session and request.endpoint not in _ANONYMOUS_ENDPOINTS:
        with current_app.config["DATABASE"].begin() as transaction:
            g.signed_in_as = sign_ins.name_of(transaction, session["sign_in"])


def _check_permission() -> None:
    if request.endpoint in OPEN_ENDPOINTS or (may_read() if request.method in SAFE_METHODS else may_write()):
        return
    if not current_access().token:
        raise Forbidden("This dashboard is read-only.")
    raise Unauthorized(
        "This needs the farm's token. Sign in, or send it as Authorization: Bearer TOKEN.",
        www_authenticate=WWWAuthenticate("bearer", {"realm": "Counterfarm"}),
    )


def _check_forgery() -> None:
    if request.method in SAFE_METHODS or request.routing_exception or _holds_bearer():
        return
    ours = (request.host, urlsplit(current_access().public_url).netloc or request.host)
    if request.origin and request.origin.partition("://")[2] not in ours:
        raise Forbidden("This request came from another site.")
    if request.blueprint == "api":
        # A browser sends JSON to another origin only after a preflight, which is never granted.
        if not request.is_json:
            raise UnsupportedMediaType(
                "A request that changes the farm needs Content-Type: application/json."
            )
    elif not hmac.compare_digest(request.form.get("csrf", "").encode(), csrf_token().encode()):
        raise Forbidden("This form has expired or came from elsewhere. Go back, reload it and try again.")


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response


def guard(app: Flask, access: Access) -> None:
    """Put every request of the app through the checks."""
    app.config.update(
        ACCESS=access,
        SECRET_KEY=access.session_key(),
        # Cookies ignore ports, so two farms on one machine would sign each other out.
        SESSION_COOKIE_NAME=f"counterfarm-{access.port}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(access.token) and access.public_url.startswith("https://"),
    )
    for check in (_check_host, _identify, _check_permission, _check_forgery):
        app.before_request(check)
    app.after_request(_add_headers)
    app.jinja_env.globals.update(
        csrf_token=csrf_token, may_write=may_write, signed_in=signed_in, access=access
    )
