"""From a table's row to a document."""

from typing import Any, TypeVar

from msgspec import Struct

S = TypeVar("S", bound=Struct)


def copied(shape: type[S], row: Any, **given: Any) -> S:
    """A struct whose fields, other than those given, are the row's columns of the same name."""
    return shape(
        **{name: getattr(row, name) for name in shape.__struct_fields__ if name not in given}, **given
    )
