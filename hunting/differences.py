"""Reads the differences that users declare for themselves."""

import re
from pathlib import Path

from msgspec import Struct

from ..engine.documents import Document
from ..engine.system import Difference

DIFFERENCES_FORMAT = 1


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    differences: tuple[Difference, ...]
    format: int = DIFFERENCES_FORMAT


def read_differences(path: Path) -> tuple[Difference, ...]:
    document = Document.read(path)
    if (
        isinstance(document.data, dict)
        and document.data.get("format", DIFFERENCES_FORMAT) != DIFFERENCES_FORMAT
    ):
        raise document.error(("format",), "this format needs a newer Counterfarm.")
    differences = document.convert(document.data, _File).differences
    for position, difference in enumerate(differences):
        place = ("differences", position)
        if not (difference.needs or difference.message):
            raise document.error(place, "with neither needs nor message, this would hide every finding.")
        if any(other.name == difference.name for other in differences[:position]):
            raise document.error((*place, "name"), f'"{difference.name}" is declared twice.')
        try:
            re.compile(difference.message)
        except re.error as error:
            raise document.error((*place, "message"), f"not a regular expression: {error}.") from error
    return differences
