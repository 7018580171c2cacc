"""Handles `${NAME}` in a campaign, which is stored as written and filled in by the process that needs it."""

import os
import re

from ...corpus.plan import GITHUB_PREFIX
from ...engine.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Shorter values, such as a port or a flag, are no secret and would blot out innocent text.
MIN_SECRET_LENGTH = 6


def names_in(text: str) -> list[str]:
    """Return the names of the variables that the text uses."""
    return _VARIABLE.findall(text)


def value_of(name: str) -> str:
    """Return a variable's value, or raise InputError if it is unset or empty."""
    if not os.environ.get(name):
        raise InputError(f"${{{name}}} is not set in the environment.")
    return os.environ[name]


def expand(text: str) -> str:
    """Replace each `${NAME}` with its value in this process's environment."""
    return _VARIABLE.sub(lambda found: value_of(found[1]), text)


def conceal(text: str, names: list[str]) -> str:
    """Put `${NAME}` back in place of each of these variables' values, so that the text can be shown."""
    for name in names:
        if len(value := os.environ.get(name, "")) >= MIN_SECRET_LENGTH:
            text = text.replace(value, f"${{{name}}}")
    return text


def shown_url(url: str) -> str:
    """Return a destination without its secrets. An Apprise URL may hold one in any part, even the host."""
    if url.startswith(GITHUB_PREFIX):
        return url.partition(" at ")[0]
    return url if _VARIABLE.fullmatch(url) else f"{url.partition('://')[0][:20]}://…"
