"""Gives a trace's tables names of their own, in a shared database that has no schemas."""

import re

from ..engine.relational.table import CONSTRUCTS
from ..engine.script.tokens import TOKEN
from ..engine.trace import Plan
from ..engine.tree import walk

_CREATES = re.compile(
    r"""(?:\bCREATE\s+(?:\w+\s+)?(?:TABLE|VIEW|INDEX|TRIGGER)\s+(?:IF\s+NOT\s+EXISTS\s+)?|\bRENAME\s+TO\s+)
        ["`\[]?(\w+)""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(r"\w+")
_PLAIN_VALUE = re.compile(
    r"[\w.+-]*|(?:(?:\d++|UNBOUNDED|PRECEDING|FOLLOWING|CURRENT|ROW|AND|EXCLUDE|TIES|GROUP) ?)+"
)
# Constructs whose value is the name of a table, a view, an index or a trigger.
_NAMING = frozenset(
    name
    for name, construct in CONSTRUCTS.items()
    if re.search(
        r"(?:^|TABLE |INTO |UPDATE (OR \w+ )?|FROM |ON |REFERENCES |EXISTS |BY )\{v\}",
        construct.spellings["sqlite"],
    )
    and name not in ("column", "alias", "handle", "verbatim", "definition", "assign")
)


def names_in(plan: Plan, statements: list[str]) -> set[str]:
    """In small letters. A shrunk trace may use a table that it no longer creates."""
    created = {name for statement in statements for name in _CREATES.findall(statement)}
    used = {str(node.value) for root in plan.trace.nodes for node in walk(root) if node.kind in _NAMING}
    return {name.lower() for name in created | used if _WORD.fullmatch(name)}


def is_plain(plan: Plan) -> bool:
    """Whether every name stands where `names_in` looks for it. An edited bundle may hide SQL in any value."""
    return all(
        node.kind != "verbatim"
        and (_WORD if node.kind in _NAMING else _PLAIN_VALUE).fullmatch(str(node.value))
        for root in plan.trace.nodes
        for node in walk(root)
        if node.kind != "text"
    )


def with_prefix(statement: str, names: set[str], prefix: str) -> str:
    def renamed(found: re.Match[str]) -> str:
        bare = found[0][1:-1] if found.lastgroup == "name" else found[0]
        return prefix + bare if found.lastgroup in ("word", "name") and bare.lower() in names else found[0]

    return TOKEN.sub(renamed, statement)
