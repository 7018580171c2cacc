"""Gives a trace's tables names of their own, in a shared database that has no schemas."""

import re

import apsw

from ..engine.relational.table import CONSTRUCTS
from ..engine.script.tokens import TOKEN
from ..engine.trace import Plan
from ..engine.tree import walk

_NAME = r"""\w+|"[^"]+"|`[^`"]+`|\[[\w ]+\]"""
_CREATES = re.compile(
    rf"\b(?:CREATE\s+(?:\w+\s+)?(?:TABLE|VIEW|INDEX|TRIGGER)(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)\s+({_NAME})",
    re.IGNORECASE,
)
# Constructs whose value is the name of a table, a view, an index or a trigger.
_NAMING = {"table", "view"} | {
    name
    for name, construct in CONSTRUCTS.items()
    if re.search(
        r"(TABLE|INTO|UPDATE( OR \w+)?|FROM|ON|REFERENCES|EXISTS|BY) \{v\}", construct.spellings["sqlite"]
    )
}
_ONE_NAME = re.compile(_NAME)
# A number, a column, or the bounds of a window's frame.
_OTHER_VALUE = re.compile(
    r'(?:[\w.+-]|"[^"]+")*+|(?:(?:\d++|UNBOUNDED|PRECEDING|FOLLOWING|CURRENT|ROW|AND|EXCLUDE|TIES|GROUP) ?)+'
)


def _bare(name: str) -> str:
    return name[1:-1] if name[0] in '"`[' else name


def names_in(plan: Plan, statements: list[str]) -> set[str]:
    """In small letters. A shrunk trace may use a table that it no longer creates."""
    created = {name for statement in statements for name in _CREATES.findall(statement)}
    used = {str(node.value) for root in plan.trace.nodes for node in walk(root) if node.kind in _NAMING}
    return {_bare(name).lower() for name in created | used if _ONE_NAME.fullmatch(name)}


def is_plain(plan: Plan) -> bool:
    """Whether every name stands where `names_in` looks for it. An edited bundle may hide SQL in any value."""
    return all(
        node.kind != "verbatim"
        and (_ONE_NAME if node.kind in _NAMING else _OTHER_VALUE).fullmatch(str(node.value))
        for root in plan.trace.nodes
        for node in walk(root)
        if node.kind != "text"
    )


def with_prefix(statement: str, names: set[str], prefix: str) -> str:
    def renamed(found: re.Match[str]) -> str:
        text = found[0]
        if found.lastgroup == "name" and _bare(text).lower() in names:
            return text[0] + prefix + text[1:]
        is_name = found.lastgroup == "word" and text.lower() in names and text.upper() not in apsw.keywords
        return prefix + text if is_name else text

    return TOKEN.sub(renamed, statement)
