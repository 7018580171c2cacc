"""The API's routes as its page lists them, with the type of every parameter and an example of each write."""

import inspect as functions
import json
from functools import cache
from typing import Any, NamedTuple

from msgspec import NODEFAULT, UNSET, inspect, to_builtins

from ...engine.files.expectations import bare, in_words
from .routing import PREFIX, ROUTES, ApiRoute


class Key(NamedTuple):
    """A parameter, or a key of a body or of an answer. `default` is JSON, or empty if there is none."""

    name: str
    type: str
    required: bool
    default: str
    description: str
    example: Any


class RouteEntry(NamedTuple):
    """One route. `example` is a body that it takes, as JSON."""

    method: str
    path: str
    description: str
    query: list[Key]
    body: list[Key]
    answer: list[Key]
    example: str


def _key(field: inspect.Field) -> Key:
    about = (isinstance(field.type, inspect.Metadata) and field.type.extra_json_schema) or {}
    has_default = field.default not in (NODEFAULT, UNSET, None, "", ())
    default = json.dumps(to_builtins(field.default)) if has_default else ""
    shape = bare(field.type)
    fallback: Any = [field.name.upper()] if isinstance(shape, inspect.CollectionType) else field.name.upper()
    if isinstance(shape, inspect.EnumType):
        fallback = next(iter(shape.cls)).value
    example = about.get("examples", [fallback if field.required else None])[0]
    return Key(
        field.encode_name, in_words(shape), field.required, default, about.get("description", ""), example
    )


def _keys(shape: Any) -> list[Key]:
    info = bare(inspect.type_info(shape))
    return [*map(_key, info.fields)] if isinstance(info, inspect.StructType) else []


def _entry(route: ApiRoute) -> RouteEntry:
    query, body, answer = (_keys(route.shape(part)) for part in ("query", "body", "return"))
    example = {key.name: key.example for key in body if key.example is not None}
    path = PREFIX + route.path.replace("<int:", "<").replace("<", "{").replace(">", "}")
    description = " ".join((functions.getdoc(route.view) or "").split())
    return RouteEntry(route.method, path, description, query, body, answer, json.dumps(example))


@cache
def reference() -> list[RouteEntry]:
    return sorted(map(_entry, ROUTES), key=lambda entry: entry.path)
