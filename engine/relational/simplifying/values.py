"""The pass that makes constants plain."""

from collections.abc import Iterator

from ...trace import Trace
from ...tree import SCALARS, Node, literal, value_of
from ...values import Value
from ..expressions import CONSTANT_TYPES
from .places import everywhere, places


def _shorter_texts(text: str) -> Iterator[str]:
    yield from ("", "a", "1", "b")
    if len(text) > 3:
        yield from (text[: len(text) // 2], text[len(text) // 2 :])
    yield from (text[:at] + text[at + 1 :] for at in range(len(text)))
    for at, character in enumerate(text):
        if character not in "a01":
            yield text[:at] + ("1" if character.isdigit() else "a") + text[at + 1 :]


def _plainer(node: Node, any_type: bool) -> Iterator[Value]:
    value = value_of(node)
    if (any_type and node.type not in CONSTANT_TYPES) or node.kind == "integer":
        yield from (1, 2, 3) if node.type in ("key", "place") else (0, 1, 2)
    elif value is None and node.type in ("int", "key"):
        yield from (0, 1)
    if isinstance(value, bool):
        return
    if isinstance(value, int):
        yield from (abs(value), -1, int(value / 2))
    elif isinstance(value, float):
        yield from [int(value)] if any_type and value.is_integer() and abs(value) < 2**63 else ()
        yield from (0.0, 1.0, 0.5, abs(value), -1.0)
    elif isinstance(value, bytes):
        yield from (b"", b"a", value[:1], value[1:])
    elif isinstance(value, str):
        yield from ("[]", "{}", "[1]", '{"a":1}') if node.type == "json" else ()
        yield from _shorter_texts(value)


def _with_value(trace: Trace, old: Node, new: Node) -> Trace:
    return everywhere(
        trace,
        lambda it: literal(value_of(new), it.type) if (it.kind, it.value) == (old.kind, old.value) else it,
    )


def plainer_constants(trace: Trace) -> Iterator[Trace]:
    """Each constant is tried wherever it stands at once, since a predicate must still match its row."""
    any_type = trace.semantics == "sqlite"
    constants = [place for place in places(trace) if place.node.kind in SCALARS]
    for old in dict.fromkeys(place.node for place in constants):
        for value in _plainer(old, any_type):
            yield _with_value(trace, old, literal(value))
    for place in constants:
        for value in _plainer(place.node, any_type):
            yield place.replaced(literal(value, place.node.type))
