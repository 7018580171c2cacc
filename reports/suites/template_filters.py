"""The filters with which a template writes a value as source code, in which any text stays text."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import Undefined

from ...adapters.sync.javascript import js_literal
from ...engine.model import values
from ..exports.literals import comment, python_literal
from ..exports.sql import sql_value


def _plain(value: Any) -> Any:
    """Return a value as plain data. An undefined one raises its own error, however deep it lies."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    raise ValueError("this is no value that can be written as a literal")


def _sql(value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError("the filter sql takes a cell or a row, and not an object")
    return f"({', '.join(map(_sql, value))})" if isinstance(value, list | tuple) else sql_value(value)


def _rust(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("the filter rust takes text. Write `| string | rust` for another value")
    if re.search(r"[\ud800-\udfff]", value):
        raise ValueError("a Rust string cannot hold a lone surrogate")
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return '"' + "".join(each if each.isprintable() else f"\\u{{{ord(each):x}}}" for each in escaped) + '"'


def _quoting(spell: Callable[[Any], str]) -> Callable[[Any], str]:
    def literal(value: Any) -> str:
        return spell(_plain(value))

    return literal


def _comment(text: Any, marker: str = "#") -> str:
    return comment(str(text).split("\n"), str(marker))


FILTERS: dict[str, Callable[..., str]] = {
    "python": _quoting(python_literal),
    "js": _quoting(js_literal),
    "json": _quoting(lambda value: json.dumps(values.tag(value))),
    "sql": _quoting(_sql),
    "rust": _quoting(_rust),
    "comment": _comment,
}
