"""Reads the YAML and JSON files that people write, with errors that name the line."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from .errors import InputError, did_you_mean

T = TypeVar("T")
Place = tuple[str | int, ...]

# Far above anything written by hand, and small enough that the pure-Python parser answers at once.
MAX_DOCUMENT_BYTES = 256 * 1024
MAX_DEPTH = 40
MAX_NODES = 100_000


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    """A user's text file, line endings as saved."""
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


class Document:
    """A parsed file that remembers where each of its parts stands."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._nodes = 0
        try:
            loader = yaml.SafeLoader(text)
            root = loader.get_single_node()
            if root is None:
                raise InputError(f"{name}: the file is empty.")
            self._root = root
            self._check(root, 0)
            self.data: Any = loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{name}:{line}: not valid YAML: {error.problem}.") from error
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}.") from error
        except RecursionError as error:
            raise InputError(f"{name}: nested deeper than {MAX_DEPTH} levels.") from error

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(read_text(path), str(path))

    def as_written(self, node: yaml.Node | None = None) -> Any:
        """The data with each scalar as its text: YAML would take a commit such as 0123456 for a number."""
        node = node or self._root
        if isinstance(node, yaml.MappingNode):
            return {str(key.value): self.as_written(item) for key, item in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [self.as_written(item) for item in node.value]
        return None if node.tag.endswith(":null") else node.value

    def _check(self, node: yaml.Node, depth: int) -> None:
        """Refuse what aliases blow up, and repeated keys, of which YAML silently keeps the last."""
        self._nodes += 1
        where = f"{self.name}:{node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: nested deeper than {MAX_DEPTH} levels.")
        if self._nodes > MAX_NODES:
            raise InputError(f"{where}: more than {MAX_NODES:,} values once aliases are expanded.")
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, yaml.MappingNode):
            seen: set[str] = set()
            for key, item in node.value:
                if str(key.value) in seen:
                    raise InputError(f'{self.name}:{key.start_mark.line + 1}: "{key.value}" is given twice.')
                seen.add(str(key.value))
                self._check(item, depth + 1)

    def error(self, place: Place, message: str) -> InputError:
        """An error at the line of `place`, a path of keys and list positions."""
        node, line = self._root, self._root.start_mark.line
        for part in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, item in node.value:
                    if str(key.value).lower() == str(part).lower():
                        node, line = item, key.start_mark.line
                        break
        return InputError(f"{self.name}:{line + 1}: {message}")

    def convert(self, data: Any, type: type[T], place: Place = ()) -> T:
        """`data`, which stands at `place`, as a struct. Keys and choices may be in any letter case."""
        try:
            return msgspec.convert(self._tidy(data, inspect.type_info(type), place), type, strict=False)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$")
            parts = [name or int(index) for name, index in re.findall(r"\.(\w+)|\[(\d+)\]", path)]
            subject = next((f"{part}: " for part in reversed(parts) if isinstance(part, str)), "")
            cause = cause.replace("Object missing required field", "missing the key").replace("`", '"')
            raise self.error((*place, *parts), f"{subject}{cause[0].lower()}{cause[1:]}.") from error

    def _tidy(self, data: Any, shape: inspect.Type, place: Place) -> Any:
        match shape, data:
            case inspect.Metadata(type=inner), _:
                return self._tidy(data, inner, place)
            case inspect.UnionType(types=choices), _:
                choices = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
                structs = [choice for choice in choices if isinstance(choice, inspect.StructType)]
                if isinstance(data, dict) and len(structs) == 1:
                    return self._tidy(data, structs[0], place)
                return self._tidy(data, choices[0], place) if len(choices) == 1 else data
            case inspect.StructType(), dict():
                return self._tidy_struct(data, shape, place)
            case inspect.CollectionType(item_type=inner), list():
                return [self._tidy(item, inner, (*place, i)) for i, item in enumerate(data)]
            case inspect.CollectionType(item_type=inner), str():
                return [self._tidy(data, inner, place)]
            case inspect.DictType(value_type=inner), dict():
                return {key: self._tidy(item, inner, (*place, key)) for key, item in data.items()}
            case inspect.LiteralType(values=values), str():
                return next((value for value in values if str(value).lower() == data.lower()), data)
            case inspect.EnumType(cls=enum), str():
                return next((item.value for item in enum if str(item.value).lower() == data.lower()), data)
        return data

    def _tidy_struct(self, data: dict[Any, Any], shape: inspect.StructType, place: Place) -> dict[str, Any]:
        fields = {field.encode_name.lower(): field for field in shape.fields}
        tidy: dict[str, Any] = {}
        for key, item in data.items():
            field = fields.get(str(key).strip().lower())
            if field is None:
                if not shape.forbid_unknown_fields:
                    continue
                hint = did_you_mean(str(key), fields) or f" The keys here are {', '.join(fields)}."
                raise self.error((*place, key), f'unknown key "{key}".{hint}')
            if field.encode_name in tidy:
                raise self.error((*place, key), f'"{key}" is given twice.')
            if item is not None or field.required:
                tidy[field.encode_name] = self._tidy(item, field.type, (*place, key))
        return tidy
