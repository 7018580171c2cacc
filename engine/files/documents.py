"""Reads the YAML and JSON files that people write, with errors that name the line."""

from collections.abc import Iterable
from json import JSONDecodeError
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ..errors import InputError, choose_from, did_you_mean
from .expectations import in_words, place_of, shape_at
from .parsing import MAX_DEPTH, JsonParser, Parser, Place, YamlParser, folded
from .written import Spelled, as_flag, as_text, is_null, plain

T = TypeVar("T")

# Far above anything written by hand, and small enough that the pure-Python parser answers at once.
MAX_DOCUMENT_BYTES = 256 * 1024


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    """Return the text of a user's file, with its line endings as saved."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise InputError(f"{path}: the file is larger than the limit of {limit // 1024:,} KiB.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from error


def _parse(text: str, name: str) -> tuple[Any, Parser]:
    """A .json file must be JSON. Any other is read as JSON if it is that, and otherwise as YAML."""
    if not text.strip():
        raise InputError(f"{name}: the file is empty.")
    parser = JsonParser(name)
    try:
        return parser.parse(text), parser
    except InputError as error:
        if name.lower().endswith(".json") or not isinstance(error.__cause__, JSONDecodeError):
            raise
    parser = YamlParser(name)
    return parser.parse(text), parser


class Document:
    """A parsed file that remembers where each of its parts stands.

    In `data`, a scalar such as `1.10` is `Spelled`. `convert` settles it by the type of its field, and leaves
    it as it is in a field of any type.
    """

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        try:
            self.data, parser = _parse(text, name)
        except RecursionError as error:
            raise InputError(f"{name}: nested deeper than {MAX_DEPTH} levels.") from error
        self.is_json = isinstance(parser, JsonParser)
        self._lines = parser.lines

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(read_text(path), str(path))

    def error(self, place: Place, message: str) -> InputError:
        """Return an error at the line of `place`, a path of keys and list positions."""
        found: Place = ()
        for part in folded(place):
            if (*found, part) in self._lines:
                found = (*found, part)
        return InputError(f"{self.name}:{self._lines[found]}: {message}")

    def choice(self, word: str, choices: Iterable[str], place: Place) -> str:
        """Return the choice that `word` names in any letter case, or refuse it with the valid ones."""
        by_word = {choice.lower(): choice for choice in choices}
        if word.strip().lower() not in by_word:
            key = next(part for part in reversed(place) if isinstance(part, str))
            raise self.error(place, f'{key}: unknown choice "{word}".{choose_from(word, by_word.values())}')
        return by_word[word.strip().lower()]

    def convert(self, data: Any, type: type[T], place: Place = ()) -> T:
        """Return `data`, which stands at `place`, as a struct. Keys and choices may be in any case."""
        try:
            return msgspec.convert(self._tidy(data, inspect.type_info(type), place), type, strict=False)
        except msgspec.ValidationError as error:
            cause, parts = str(error).partition(" - at `$")[0], place_of(error)
            subject = next((f"{part}: " for part in reversed(parts) if isinstance(part, str)), "")
            if ", got `" in cause and (shape := shape_at(type, parts)):
                cause = f"give {in_words(shape)}"  # The value may be a secret, so it is not quoted.
            cause = cause.replace("Object missing required field", "missing the key").replace("`", '"')
            raise self.error((*place, *parts), f"{subject}{cause[0].lower()}{cause[1:]}.") from error

    def convert_format(self, type: type[T], newest: int) -> T:
        """Return the document as a struct. Its `format`, if it has one, must be from 1 to `newest`."""
        format = self.data.get("format", newest) if isinstance(self.data, dict) else newest
        if format not in range(1, newest + 1):
            raise self.error(("format",), f"format {format} needs a newer Counterfarm.")
        return self.convert(self.data, type)

    def _tidy(self, data: Any, shape: inspect.Type, place: Place) -> Any:
        match shape, data:
            case inspect.Metadata(type=inner), _:
                return self._tidy(data, inner, place)
            case inspect.AnyType(), _:
                return data
            case inspect.UnionType(types=choices), _:
                return self._tidy_union(data, choices, place)
            case inspect.StructType(), dict():
                return self._tidy_struct(data, shape, place)
            case inspect.CollectionType(item_type=inner), list():
                return [self._tidy(item, inner, (*place, i)) for i, item in enumerate(data)]
            case inspect.CollectionType(item_type=inner), _ if not (isinstance(data, dict) or is_null(data)):
                return [self._tidy(data, inner, place)]
            case inspect.DictType(value_type=inner), dict():
                return {key: self._tidy(item, inner, (*place, key)) for key, item in data.items()}
            case inspect.StrType(), _:
                return as_text(data)
            case inspect.BoolType(), str() if data not in ("0", "1"):
                return as_flag(self.choice(data, ("true", "false", "yes", "no", "on", "off"), place))
            case inspect.LiteralType(values=values), _:
                return self._tidy_choice(data, values, place)
            case inspect.EnumType(cls=enum), _:
                return self._tidy_choice(data, [item.value for item in enum], place)
        return plain(data)

    def _tidy_choice(self, data: Any, values: Iterable[Any], place: Place) -> Any:
        by_text = {str(value): value for value in values}
        text = as_text(data)
        return by_text[self.choice(text, by_text, place)] if isinstance(text, str) else text

    def _tidy_union(self, data: Any, choices: Iterable[inspect.Type], place: Place) -> Any:
        if is_null(data):
            return None
        choices = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
        structs = [choice for choice in choices if isinstance(choice, inspect.StructType)]
        if isinstance(data, dict) and len(structs) == 1:
            return self._tidy(data, structs[0], place)
        lists = [choice for choice in choices if isinstance(choice, inspect.CollectionType)]
        if isinstance(data, list) and len(lists) == 1:
            return self._tidy(data, lists[0], place)
        if len(choices) == 1:
            return self._tidy(data, choices[0], place)
        # Where text or a number will do, a code such as 01000 is text.
        takes_text = any(isinstance(choice, inspect.StrType) for choice in choices)
        return data.text if takes_text and isinstance(data, Spelled) and data.is_padded else plain(data)

    def _tidy_struct(self, data: dict[Any, Any], shape: inspect.StructType, place: Place) -> dict[str, Any]:
        fields = {field.encode_name.lower(): field for field in shape.fields}
        tidy: dict[str, Any] = {}
        for key, item in data.items():
            field = fields.get(str(key).strip().lower())
            if field is None:
                if not shape.forbid_unknown_fields:
                    continue
                hint = f"{did_you_mean(str(key), fields)} The keys here are {', '.join(fields)}."
                raise self.error((*place, key), f'unknown key "{key}".{hint}')
            if field.encode_name in tidy:
                raise self.error((*place, key), f'"{key}" is given twice.')
            if not is_null(item):
                tidy[field.encode_name] = self._tidy(item, field.type, (*place, key))
            elif field.required:
                tidy[field.encode_name] = None
        return tidy
