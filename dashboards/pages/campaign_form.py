"""The form of a campaign, which has a field for each of `WebKeys`.

Each field carries a hash of what it first showed, and only those that now differ are saved. So a form that
has been open for a while undoes nobody's change to another field.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from flask import request
from msgspec import NODEFAULT, inspect, to_builtins
from werkzeug.datastructures import MultiDict

from ...coordinator.campaigns.keys import WEB_KEYS, WebKeys
from ...coordinator.campaigns.writing import as_yaml
from ...coordinator.campaigns.zones import listed_zones
from ...engine.files.expectations import bare
from ...engine.loading.catalog import built_in_contracts
from ...engine.model.bundle import short_hash
from ..api.campaigns import CampaignChange
from ..incoming import from_fields

Control = Literal["text", "flag", "lines", "select", "ticks", "file"]

_FIRST_SHOWN = "first-"
# Every other key gets the control that suits its type.
_CONTROLS: dict[str, Control] = {"contracts": "ticks", "timezone": "select", "differences": "file"}


class Field(NamedTuple):
    """One field of the form. `texts` is what a browser sends for it, and `options` has labels by value."""

    key: str
    control: Control
    title: str
    description: str
    example: str
    required: bool
    options: Mapping[str, str]
    texts: list[str]
    first_shown: tuple[str, str]  # The name and the value of its hidden input.


def _keys() -> Iterator[tuple[inspect.Field, Control]]:
    shape = bare(inspect.type_info(WebKeys))
    assert isinstance(shape, inspect.StructType)
    for key in shape.fields:
        if isinstance(bare(key.type), inspect.BoolType):
            yield key, "flag"
        else:
            is_list = isinstance(bare(key.type), inspect.CollectionType)
            yield key, _CONTROLS.get(key.name, "lines" if is_list else "text")


def _texts(key: str, control: Control, value: Any) -> list[str]:
    """Return what a browser would send for a field that shows this value."""
    if not value:
        return []
    match control:
        case "flag":
            return ["on"]
        case "ticks":
            return list(value)
        case "lines":
            return ["\n".join(value)]
        case "file":
            return [as_yaml({key: value}).strip()]
    return [str(value)]


def _sent(key: str) -> list[str]:
    return [text.replace("\r\n", "\n").strip() for text in request.form.getlist(key) if text.strip()]


def _hash(texts: list[str]) -> str:
    return short_hash(sorted(texts))


def _value(key: inspect.Field, control: Control, texts: list[str], shown: WebKeys | None) -> Any:
    """Return the value that a field was given. An empty one has the key's default."""
    match control:
        case "flag":
            return bool(texts)
        case "ticks":
            return texts
        case "lines":
            # A line may hold several, but a system from a campaign file may have spaces and commas in it.
            whole = getattr(shown, key.name, ())
            lines = map(str.strip, "\n".join(texts).splitlines())
            return [
                it for line in lines for it in ([line] if line in whole else line.replace(",", " ").split())
            ]
    if texts:
        return texts[0]
    return "" if key.default is NODEFAULT else key.default


def form_fields(shown: WebKeys, own_contracts: Mapping[str, str], *, new: bool = False) -> list[Field]:
    """Return the fields that show these keys or, after a refusal, what was typed."""
    options = {
        "contracts": {name: name for name in built_in_contracts()} | dict(own_contracts),
        "timezone": {zone: zone.replace("_", " ") for zone in (*listed_zones(), shown.timezone)},
    }
    fields = []
    for key, control in _keys():
        assert isinstance(key.type, inspect.Metadata), f"{key.name} needs a title and a description"
        about = key.type.extra_json_schema or {}
        texts = _texts(key.name, control, getattr(shown, key.name))
        hidden = (_FIRST_SHOWN + key.name, "" if new else _hash(texts))
        if request.form:
            texts, hidden = _sent(key.name), (hidden[0], request.form.get(*hidden))
        example = "".join(_texts(key.name, control, about.get("examples", [None])[0]))
        labels = about["title"], about["description"], example
        fields.append(
            Field(key.name, control, *labels, key.required, options.get(key.name, {}), texts, hidden)
        )
    return fields


def submitted_keys(shown: WebKeys | None = None) -> dict[str, Any]:
    """Return the keys whose fields were changed. `shown` has the present ones, unless the campaign is new."""
    changed = {}
    for key, control in _keys():
        texts, first = _sent(key.name), request.form.get(_FIRST_SHOWN + key.name)
        is_on_form = first is not None or key.name in request.form
        if is_on_form and first != _hash(texts):
            changed[key.name] = _value(key, control, texts, shown)
    others = [pair for pair in request.form.items() if pair[0].removeprefix(_FIRST_SHOWN) not in WEB_KEYS]
    return to_builtins(from_fields(CampaignChange, MultiDict(others), **changed))
