"""Reads the differences that users declare for themselves."""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..engine.errors import did_you_mean
from ..engine.files.documents import Document, Place
from ..engine.languages.relational.grammar import CONSTRUCTS
from ..engine.model.system import Difference
from ..engine.model.value_classes import VALUE_CLASSES

DIFFERENCES_FORMAT = 1


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    differences: tuple[Difference, ...]
    format: int = DIFFERENCES_FORMAT


def _essential(document: Document, written: str, place: Place) -> str:
    """Return a word as a witness's essentials spell it. A misspelt one would match no witness, in silence."""
    word = written.strip()
    if re.fullmatch(r"\w+\(\)", word):
        return word  # A call of the user's own, which only its contract knows.
    known = (*sorted(CONSTRUCTS), *VALUE_CLASSES)
    if word.lower() not in known:
        raise document.error(
            place,
            f'needs: unknown choice "{word}".{did_you_mean(word.lower(), known)} Name a construct from'
            " docs/reference/constructs.md, a kind of value such as text:non-ascii, or a call of your own as"
            " name(). counterfarm hunt --json lists each finding's words as its essentials.",
        )
    return word.lower()


def _checked_needs(document: Document, difference: Difference, place: Place) -> Difference:
    needs = (
        "|".join(_essential(document, word, (*place, "needs", at)) for word in need.split("|"))
        for at, need in enumerate(difference.needs)
    )
    return replace(difference, needs=tuple(needs))


def read_differences(path: Path) -> tuple[Difference, ...]:
    return differences_in(Document.read(path))


def differences_in(document: Document) -> tuple[Difference, ...]:
    """Return the differences that a differences file declares."""
    return checked_differences(document, document.convert_format(_File, DIFFERENCES_FORMAT).differences)


def checked_differences(document: Document, differences: tuple[Difference, ...]) -> tuple[Difference, ...]:
    """Check a document's `differences`, refusing any that could not do what its author meant."""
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
    return tuple(_checked_needs(document, it, ("differences", at)) for at, it in enumerate(differences))
