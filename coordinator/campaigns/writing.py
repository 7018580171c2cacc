"""Writes a campaign as the file that would add it again."""

import io
import re
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import fields
from ruamel.yaml import YAML

from ...adapters.registry.spec import without_passwords
from ...corpus.plan import CampaignPlan
from .keys import FILE_KEYS, SECRET_KEYS, WEB_KEYS, keys_of
from .variables import shown_url

# A value that was left out begins with this. The reader refuses it, so that no secret is lost unnoticed.
HIDDEN = "<hidden>"
_HIDDEN_NOTE = (
    f"# Each value marked {HIDDEN} may hold a secret. Write it in again before you add this file.\n"
)

# A password or a token that is only a `${NAME}` is no secret.
_VARIABLE_AS_SECRET = re.compile(r"(:|\w+=)?\$\{\w+\}(?=[@&;\s]|$)")
# A token often stands where a web address has its user.
_WEB_USER = re.compile(r"(https?://)[^/@\s]+@", re.IGNORECASE)


def _without_defaults(value: Any) -> Any:
    """Return a value as plain data, without the fields that have their default."""
    if isinstance(value, Struct):
        given = (each for each in fields(value) if getattr(value, each.name) != each.default)
        return {each.encode_name: _without_defaults(getattr(value, each.name)) for each in given}
    return [*map(_without_defaults, value)] if isinstance(value, tuple) else to_builtins(value)


def _without_logins(text: str) -> str:
    return _WEB_USER.sub(r"\1", without_passwords(text))


def _without_secrets(data: Any, key: str = "") -> Any:
    if isinstance(data, dict):
        # The pattern of a declared difference may well say "token=", and pages show it anyway.
        return {
            name: it if name == "differences" else _without_secrets(it, name) for name, it in data.items()
        }
    if isinstance(data, list):
        return [_without_secrets(item, key) for item in data]
    if not isinstance(data, str):
        return data
    if key in SECRET_KEYS:
        return data if shown_url(data) == data else f"{HIDDEN} {shown_url(data)}"
    literal = _VARIABLE_AS_SECRET.sub("", data)
    return data if _without_logins(literal) == literal else f"{HIDDEN} {_without_logins(data)}"


def as_yaml(data: dict[str, Any]) -> str:
    """Return keys as YAML, in their own order."""
    writer, text = YAML(typ="rt", pure=True), io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width = 10_000  # A spec or a command stays on one line.
    writer.dump({key: _without_defaults(value) for key, value in data.items()}, text)
    return text.getvalue()


def campaign_text(plan: CampaignPlan) -> str:
    """Return the campaign's file, with no password or destination in it."""
    written = _without_defaults(keys_of(plan))
    shown = _without_secrets(written)
    return (_HIDDEN_NOTE if shown != written else "") + as_yaml(shown)


def file_only_keys(plan: CampaignPlan) -> list[str]:
    """Return the keys that the campaign has, and that only a campaign file can change."""
    written = _without_defaults(keys_of(plan))
    return [key for key in FILE_KEYS if key in written and key not in WEB_KEYS]
