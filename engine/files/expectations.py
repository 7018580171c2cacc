"""Says in plain words why a value does not fit its type. msgspec's own messages name Python's types."""

import json
import re
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
from msgspec import inspect

from ..errors import choose_from
from ..wording import counted, excerpt, joined_with_and
from .parsing import Place


def bare(shape: inspect.Type) -> inspect.Type:
    """Return a type without its description, and without the null that an optional value may be."""
    if isinstance(shape, inspect.Metadata):
        return bare(shape.type)
    if isinstance(shape, inspect.UnionType):
        kinds = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
        return bare(kinds[0]) if len(kinds) == 1 else inspect.UnionType(tuple(kinds))
    return shape


def _choices(shape: inspect.Type) -> list[str]:
    if isinstance(shape, inspect.EnumType):
        return [str(each.value) for each in shape.cls]
    return list(map(str, shape.values)) if isinstance(shape, inspect.LiteralType) else []


def _bounds(least: float | None, most: float | None) -> str:
    if most is None:
        return "" if least is None else f" from {least:,}"
    return f" up to {most:,}" if least is None else f" from {least:,} to {most:,}"


def in_words(shape: inspect.Type) -> str:
    """Describe the values of a type, as in "a whole number from 1 to 50"."""
    shape = bare(shape)
    match shape:
        case inspect.IntType():
            return f"a whole number{_bounds(shape.ge, shape.le)}"
        case inspect.FloatType():
            return f"a number{_bounds(shape.ge, shape.le)}"
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            length = f" of at most {counted(shape.max_length, 'character')}" if shape.max_length else ""
            return f"text{length}" + (f" that matches {shape.pattern}" if shape.pattern else "")
        case inspect.CollectionType():
            length = _bounds(shape.min_length, shape.max_length)
            return f"a list{f' with a length{length}' if length else ''}, each {in_words(shape.item_type)}"
        case inspect.UnionType():
            return " or ".join(map(in_words, shape.types))
        case inspect.EnumType() | inspect.LiteralType():
            return f"one of {', '.join(_choices(shape))}"
        case inspect.DateTimeType():
            return "a time, such as 2030-01-31T02:00:00Z"
        case inspect.StructType() if required := [it.encode_name for it in shape.fields if it.required]:
            return f"an object with {joined_with_and(required)}"
    return "an object"


def place_of(error: msgspec.ValidationError) -> Place:
    """Return the keys and list positions that lead to the value which msgspec refused."""
    path = str(error).partition(" - at `$")[2]
    return tuple(name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path))


def _part(shape: inspect.Type, step: str | int) -> inspect.Type | None:
    if isinstance(shape, inspect.StructType):
        return next((bare(field.type) for field in shape.fields if field.encode_name == step), None)
    return bare(shape.item_type) if isinstance(shape, inspect.CollectionType) else None


def shape_at(type: Any, place: Place) -> inspect.Type | None:
    """Return the type of the value at a place, or None if that lies inside a union or a mapping."""
    shape: inspect.Type | None = bare(inspect.type_info(type))
    for step in place:
        shape = shape and _part(shape, step)
    return shape


def explain(error: msgspec.ValidationError, data: Any, type: Any) -> str:
    """Return why `data` was refused as `type`: the key, its value, and what would do instead."""
    place = place_of(error)
    subject = next((f"{step}: " for step in reversed(place) if isinstance(step, str)), "")
    cause = str(error).partition(" - at `$")[0].replace("`", '"')
    shape = shape_at(type, place)
    if shape is None or not cause.startswith(("Expected", "Invalid")):
        return f"{subject}{cause.replace('Object missing required field', 'a value is needed for')}."
    data = reduce(getitem, place, data)
    given = excerpt(json.dumps(data, ensure_ascii=False))
    if choices := _choices(shape):
        return f"{subject}unknown choice {given}.{choose_from(str(data), choices)}"
    return f"{subject}{given} is not valid. Give {in_words(shape)}."
