"""The places in a trace that can hold something else, and what else each can hold, by language."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ...engine.relational.literals import SQLITE
from ...engine.relational.table import CONSTRUCTS
from ...engine.script.tokens import Token, tokens
from ...engine.trace import Trace
from ...engine.tree import SCALARS, Node, Path, literal, paths, put, rewrite, value_of, walk
from ...engine.value_classes import value_classes
from .near_values import near_values

# Of the contract's own values, a slot takes this many, so that they do not drown those near the witness.
_BORROWED = 12


class Slot(NamedTuple):
    """The node at `path` in the trace's node at `index`, with what may stand in its place."""

    index: int
    path: Path
    old: Node
    choices: Sequence[Node]

    def fill(self, trace: Trace, new: Node) -> Trace:
        return trace.with_node(self.index, put(trace.nodes[self.index], self.path, new))

    def fill_alike(self, trace: Trace, new: Node) -> Trace:
        """Change every copy of the value, so that a key still meets its row."""
        return trace.with_nodes(rewrite(root, lambda n: new if n == self.old else n) for root in trace.nodes)


class TreeSlots:
    """Users declare what their calls accept, so a slot takes only what generated `samples` hold there."""

    def __init__(self, samples: Sequence[Trace]) -> None:
        self._seen: dict[Hashable, dict[Node, None]] = defaultdict(dict)
        for root in (root for sample in samples for root in sample.operations):
            for path, node in paths(root):
                if (place := self._place(root, path, node)) is not None:
                    self._seen[place][node.with_children(())] = None

    def _place(self, root: Node, path: Path, node: Node) -> Hashable:
        """Nodes in equal places can stand for each other. None is a place that never changes."""
        if node.kind not in SCALARS:
            return None
        names = [root.value]
        for position in path[:-1]:
            root = root.children[position]
            names.append(root.value)
        return (*names, path[-1:] if len(root.children) > 1 else ())

    def _choices(self, place: Hashable, node: Node) -> list[Node]:
        return [other.with_children(node.children) for other in list(self._seen[place])[:_BORROWED]]

    def slots(self, trace: Trace) -> Iterator[Slot]:
        for index, root in enumerate(trace.nodes):
            for path, node in paths(root):
                if (place := self._place(root, path, node)) is not None:
                    yield Slot(index, path, node, [new for new in self._choices(place, node) if new != node])

    def constructs(self, trace: Trace) -> set[Hashable]:
        return {(root.kind, root.value) for root in trace.operations}

    def classes(self, trace: Trace) -> set[str]:
        scalars = (node for root in trace.nodes for node in walk(root) if node.kind in SCALARS)
        return {name for node in scalars for name in value_classes(value_of(node))}


class RelationalSlots(TreeSlots):
    """Constants move to their neighbours, and operators to others of their family."""

    # A constant of any other type, such as a date or a path, has a grammar that a blind edit would break.
    _FREE_TYPES = ("int", "key", "real", "text", "blob", "bool", "any", "numeral", "pattern", "glob")

    def _place(self, root: Node, path: Path, node: Node) -> Hashable:
        if node.kind in SCALARS:
            return node.type
        if node.type and node.children and node.value is None and node.kind in CONSTRUCTS:
            construct = CONSTRUCTS[node.kind]
            return construct.family, construct.role, node.type, len(node.children)
        return None

    def _choices(self, place: Hashable, node: Node) -> list[Node]:
        free = node.kind in SCALARS and node.type in self._FREE_TYPES
        near = near_values(value_of(node)) if free else []
        return [*(literal(value, node.type) for value in near), *super()._choices(place, node)]

    def constructs(self, trace: Trace) -> set[Hashable]:
        return {node.kind for root in trace.nodes for node in walk(root) if node.kind not in SCALARS}


def _constant(token: Token) -> Node | None:
    if token.kind == "string" and token.text.startswith("'"):
        return literal(token.text[1:-1].replace("''", "'"))
    for number in (int, float) if token.kind == "number" else ():
        with suppress(ValueError):
            return literal(number(token.text))
    return None


class ScriptSlots(TreeSlots):
    """A pasted statement stays verbatim but for one constant."""

    def slots(self, trace: Trace) -> Iterator[Slot]:
        for index, root in enumerate(trace.nodes):
            text = str(root.value)
            for token in tokens(text):
                if constant := _constant(token):
                    near = [literal(value) for value in near_values(value_of(constant))]
                    # After a minus, a sign of its own would start a comment.
                    spellings = (SQLITE[new.kind](new) for new in near)
                    spaced = (f" {new}" if new.startswith("-") else new for new in spellings)
                    edited = (text[: token.start] + new + text[token.end :] for new in spaced)
                    yield Slot(index, (), root, [replace(root, value=statement) for statement in edited])

    def _tokens(self, trace: Trace) -> Iterator[Token]:
        return (token for root in trace.nodes for token in tokens(str(root.value)))

    def constructs(self, trace: Trace) -> set[Hashable]:
        return {token.text for token in self._tokens(trace) if token.kind in ("word", "mark")}

    def classes(self, trace: Trace) -> set[str]:
        constants = filter(None, map(_constant, self._tokens(trace)))
        return {name for constant in constants for name in value_classes(value_of(constant))}


def slots_for(language: str, samples: Sequence[Trace]) -> TreeSlots:
    return {"relational": RelationalSlots, "script": ScriptSlots}.get(language, TreeSlots)(samples)
