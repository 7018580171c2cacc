"""Spells a tree in a dialect, from the construct table alone."""

import re
from functools import cache

from ..tree import Node
from .construct import Construct
from .literals import LITERALS, Writer, visible_text
from .table import CONSTRUCTS

_FIELDS = re.compile(r"\{\d\}")


def _writer(construct: Construct, template: str, children: dict[str, Writer]) -> Writer:
    """This is the hottest code of a hunt, so each shape of template gets a function of its own."""
    fill, join = template.format, construct.separator.join
    if "{" not in template:
        return lambda node: template
    if template == "{v}":
        return lambda node: str(node.value)
    if "{all}" in template:
        head, tail = template.split("{all}")
        before, _, after = head.partition("{v}")

        def listed(node: Node) -> str:
            body = join([children[child.kind](child) for child in node.children])
            start = f"{before}{node.value}{after}" if after else head
            return f"{start}{body}{tail}" if body or tail else start.rstrip()

        return listed
    if "{rest}" in template or "{last}" in template:

        def split(node: Node) -> str:
            parts = [children[child.kind](child) for child in node.children]
            return fill(*parts, v=node.value, rest=join(parts[1:]), last=parts[-1]).rstrip()

        return split
    if "{v}" not in template and _FIELDS.findall(template) in (["{0}"], ["{0}", "{1}"]):
        return _one_or_two(_FIELDS.split(template), children)
    return lambda node: fill(*[children[child.kind](child) for child in node.children], v=node.value)


def _one_or_two(pieces: list[str], children: dict[str, Writer]) -> Writer:
    before, between, after = pieces[0], pieces[1], pieces[-1]

    def one(node: Node) -> str:
        child = node.children[0]
        return f"{before}{children[child.kind](child)}{after}"

    def two(node: Node) -> str:
        left, right = node.children[0], node.children[1]
        return f"{before}{children[left.kind](left)}{between}{children[right.kind](right)}{after}"

    return one if len(pieces) == 2 else two


def _in_parentheses(write: Writer) -> Writer:
    return lambda node: f"({write(node)})"


def _build(dialect: str, literals: dict[str, Writer]) -> Writer:
    plain: dict[str, Writer] = dict(literals)
    operands: dict[str, Writer] = dict(literals)
    for name, construct in CONSTRUCTS.items():
        if name in literals:
            continue
        # What a dialect lacks is spelled SQLite's way, and the engine refuses it in its own words.
        template = construct.spellings.get(dialect, construct.spellings["sqlite"])
        plain[name] = _writer(construct, template, operands if construct.operator else plain)
        operands[name] = _in_parentheses(plain[name]) if construct.operator else plain[name]
    return lambda node: plain[node.kind](node)


@cache
def renderer(dialect: str) -> Writer:
    return _build(dialect, LITERALS[dialect])


@cache
def readable() -> Writer:
    """SQLite's dialect with nothing invisible in it, for people."""
    return _build("sqlite", {**LITERALS["sqlite"], "text": visible_text})
