"""How much harm a witness shows. It depends on the witness alone, so it never changes."""

import re
from collections import Counter
from contextlib import suppress
from enum import StrEnum
from typing import Any

from ..model.bundle import Bundle
from ..model.observation import ErrorClass, Kind, Mismatch, Observation, Outcome

# A number as engines print one. Python would also read " 7", "007" and "1_0", which are other texts.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|Inf(inity)?)")


class Severity(StrEnum):
    """The harm that a bug does, gravest first. Sort by `rank`, since the members compare as text."""

    DATA = "data"  # Data is lost or corrupt, or rows are sent to the wrong user.
    WRONG_RESULT = "wrong_result"
    CRASH = "crash"  # Also a hang.
    ERROR = "error"
    FORM = "form"  # The answers differ only in type or spelling.

    @property
    def rank(self) -> int:
        """The place in the order, where the gravest has 0."""
        return list(Severity).index(self)


def sends_rows_to_wrong_user(bundle: Bundle) -> bool:
    """Say whether the witness has rows too many, under a contract of any name that generates sync rules.

    The trace cannot tell, since shrinking may take the user's parameters out of a rule.
    """
    return bundle.contract.has_sync_rules and bundle.mismatch.kind is Kind.UNEXPECTED_ROWS


def _plain(value: Any, *, read_text: bool) -> Any:
    """Return a value in a form that equals its other types, and with `read_text` its other spellings."""
    if isinstance(value, list | tuple):
        return tuple(_plain(each, read_text=read_text) for each in value)
    if isinstance(value, dict):
        return frozenset((key, _plain(each, read_text=read_text)) for key, each in value.items())
    if read_text and isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if read_text and isinstance(value, str) and _NUMBER.fullmatch(value):
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
    return value


def _same_but_for_form(mismatch: Mismatch, *, read_text: bool) -> bool:
    def contents(answer: Observation) -> Counter[Any]:
        rows = answer.rows if answer.outcome is Outcome.ROWS else [answer.value]
        return Counter(_plain(row, read_text=read_text) for row in rows)

    expected, actual = mismatch.expected, mismatch.actual
    return expected.succeeded and actual.succeeded and contents(expected) == contents(actual)


def severity_of(bundle: Bundle) -> Severity:
    """Return the harm that a witness shows."""
    mismatch = bundle.mismatch
    match mismatch.kind:
        case Kind.CRASH | Kind.HANG:
            return Severity.CRASH
        case Kind.ERROR_ASYMMETRY:
            # A write that a constraint should have refused leaves a row that must not exist.
            stored = mismatch.expected.error == ErrorClass.CONSTRAINT and mismatch.actual.succeeded
            return Severity.DATA if stored else Severity.ERROR
        case Kind.STATE_DIVERGENCE:
            # Stored text is data in its exact spelling: '007' must not become 7.
            return Severity.FORM if _same_but_for_form(mismatch, read_text=False) else Severity.DATA
        case Kind.VALUE_DRIFT if _same_but_for_form(mismatch, read_text=True):
            return Severity.FORM
        case _:
            return Severity.DATA if sends_rows_to_wrong_user(bundle) else Severity.WRONG_RESULT
