"""Checks the parts of a campaign's destinations: Apprise URLs, signed webhooks and GitHub repositories."""

import base64
import re
from contextlib import suppress
from urllib.parse import urlsplit

from ...engine.errors import InputError
from .variables import expand, names_in, shown_url

# The Standard Webhooks specification asks for this many bytes.
SHORTEST_KEY, LONGEST_KEY = 24, 64


def _is_web_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    return False


def check_apprise_url(url: str) -> None:
    from apprise import Apprise

    if not Apprise.instantiate(expand(url)):
        raise InputError(
            f"{shown_url(url)} is not an Apprise URL. A webhook is an https:// address with a secret, or "
            "unsigned, json://host/path or jsons://host/path over TLS."
        )


def secret_variable(written: str, key: str) -> str:
    """Return a secret that is written as one `${NAME}`, so that the farm never stores its value."""
    written = written.strip()
    if [f"${{{name}}}" for name in names_in(written)] != [written]:
        raise InputError(f"{key}: keep it in a variable, and write that here as ${{NAME}}.")
    expand(written)
    return written


def signing_keys(secret: str) -> list[bytes]:
    """Return the keys in a webhook's `${NAME}`. It holds several, apart by spaces, while one is replaced."""
    with suppress(ValueError):
        words = (word.removeprefix("whsec_").rstrip("=") for word in expand(secret).split())
        keys = [base64.b64decode(word + "=" * (-len(word) % 4), validate=True) for word in words]
        if keys and all(SHORTEST_KEY <= len(key) <= LONGEST_KEY for key in keys):
            return keys
    raise InputError(
        f"{secret} must hold whsec_ and then {SHORTEST_KEY} to {LONGEST_KEY} random bytes in base64. "
        "Make one with: echo whsec_$(openssl rand -base64 32)"
    )


def webhook_secret(url: str, written: str) -> str:
    secret = secret_variable(written, "secret")
    signing_keys(secret)
    if not _is_web_address(expand(url)):
        raise InputError("a destination with a secret is a signed webhook, whose url is http:// or https://.")
    return secret


def github_repository(written: str) -> str:
    """Return `owner/name` in lower case, since GitHub ignores it."""
    name = written.strip().lower()
    if not re.fullmatch(r"[a-z0-9_-]{1,39}/(?!\.\.?$)[a-z0-9_.-]{1,100}", name):
        raise InputError("repository: write it as owner/name, without the address of GitHub.")
    return name


def github_api(written: str) -> str:
    address = written.strip().rstrip("/")
    if not _is_web_address(expand(address)) or re.search(r"[@?#\s]", expand(address)):
        raise InputError("api: write the address alone, as https://github.example.com/api/v3.")
    return address
