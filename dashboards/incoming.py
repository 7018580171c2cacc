"""What a view starts from: the request's transaction, and its parameters as checked structs."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
from flask import g, request
from msgspec import inspect
from sqlalchemy.orm import Session
from werkzeug.datastructures import MultiDict
from werkzeug.routing import IntegerConverter

from ..engine.errors import InputError, did_you_mean
from ..engine.files.expectations import bare, explain
from ..engine.wording import excerpt

S = TypeVar("S", bound=msgspec.Struct)


class Nothing(msgspec.Struct):
    """The query or the body of a route that takes none."""


class IdConverter(IntegerConverter):
    """A number in a path, with no more digits than Postgres can compare with a key."""

    regex = r"[0-9]{1,15}"


def farm() -> Session:
    """Return this request's transaction on the farm's database."""
    return g.session


@cache
def _takes_list(shape: type[msgspec.Struct]) -> dict[str, bool]:
    """Return the names of a struct's fields, each with whether it holds a list."""
    info = bare(inspect.type_info(shape))
    assert isinstance(info, inspect.StructType)
    return {each.encode_name: isinstance(bare(each.type), inspect.CollectionType) for each in info.fields}


def _refuse_unknown(shape: type[msgspec.Struct], given: Iterable[str]) -> None:
    """Refuse a name that is not a field, so that a mistyped filter does not pass for one that matched all."""
    known = _takes_list(shape)
    for name in given:
        if name not in known:
            hint = f"{did_you_mean(name, known)} This request takes {', '.join(known) or 'none'}."
            raise InputError(f'unknown parameter "{excerpt(name)}".{hint}')


def _converted(shape: type[S], data: Any, *, strict: bool) -> S:
    try:
        return msgspec.convert(data, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise InputError(explain(error, data, shape)) from error


def from_fields(shape: type[S], fields: Mapping[str, str], **settled: Any) -> S:
    """Read a query or a form as `shape`. `settled` holds the fields that the caller has read itself.

    An empty field counts as one that was not given. Only a field that holds a list may be repeated.
    """
    typed = {name: texts for name, texts in MultiDict(fields).lists() if name not in ("csrf", *settled)}
    _refuse_unknown(shape, typed)
    given: dict[str, Any] = {}
    for name, texts in typed.items():
        filled = list(dict.fromkeys(text.strip() for text in texts if text.strip()))
        if len(filled) > 1 and not _takes_list(shape)[name]:
            raise InputError(f"{name}: it is given {len(filled)} times, and takes one value.")
        if filled:
            given[name] = filled if _takes_list(shape)[name] else filled[0]
    return _converted(shape, given | settled, strict=False)


def take_nothing() -> None:
    """Refuse any parameter, for a page or a form that takes none."""
    from_fields(Nothing, request.values)


def from_json(shape: type[S]) -> S:
    """Read the request's JSON body as `shape`."""
    try:
        data = msgspec.json.decode(request.get_data() or b"{}")
        _refuse_unknown(shape, data if isinstance(data, dict) else ())
        return _converted(shape, data, strict=True)
    except msgspec.DecodeError as error:
        raise InputError(f"the body cannot be read: {error}.") from error
    except (RecursionError, UnicodeDecodeError) as error:
        raise InputError("the body must be UTF-8 JSON, and not deeply nested.") from error
