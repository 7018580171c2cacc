"""A finding's labels: the severity that a person chose, and the assignee. The caller locks the finding."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ..engine.compare.severity import Severity
from ..engine.errors import InputError
from ..engine.wording import excerpt
from .findings import note_history
from .search_words import folded
from .tables import NOT_MERGED, Action, Event, Finding

DERIVED = "derived"  # Given as a severity, it clears the override.
NOBODY = "none"  # Given as an assignee, it stands for no one.
SEVERITY_CHOICES = [*map(str, Severity), DERIVED]
MAX_ASSIGNEE_LENGTH = 100


class Label(NamedTuple):
    """A column of a finding that only people set, with the wording of its lines in the history."""

    column: str
    noun: str
    action: Action
    when_set: str
    when_cleared: str

    def of(self, finding: Finding) -> str | None:
        return getattr(finding, self.column)

    def note(self, value: str | None) -> str:
        return self.when_set.format(value) if value else self.when_cleared


SEVERITY = Label(
    "severity_override", "severity", Action.RATED, "severity set to {}", "severity derived again"
)
ASSIGNEE = Label("assignee", "assignee", Action.ASSIGNED, "to {}", "to no one")
LABELS = (SEVERITY, ASSIGNEE)


def read_severity(text: str) -> Severity | None:
    """Return the override that a person asks for, which is None for `DERIVED`."""
    name = text.strip().lower()
    if name not in SEVERITY_CHOICES:
        raise InputError(f'unknown severity "{excerpt(text)}". Choose from {", ".join(SEVERITY_CHOICES)}.')
    return None if name == DERIVED else Severity(name)


def read_assignee(text: str) -> str | None:
    """Return a name as it is stored, which is None for `NOBODY` or an empty one."""
    name = " ".join(text.split())
    if len(name) > MAX_ASSIGNEE_LENGTH or any(unicodedata.category(it) in ("Cc", "Cs") for it in name):
        raise InputError(f"an assignee has at most {MAX_ASSIGNEE_LENGTH} characters, and no control codes.")
    return None if folded(name) in ("", NOBODY) else name


def set_label(session: Session, finding: Finding, label: Label, value: str | None, author: str = "") -> None:
    """Set or clear a label, and record it if that is a change. The caller summarizes the finding."""
    if label.of(finding) != value:
        setattr(finding, label.column, value)
        note_history(session, finding, label.action, label.note(value), author=author)


def copy_labels(session: Session, source: Finding, part: Finding) -> None:
    """Give a new part of a finding the labels that the whole had."""
    for label in LABELS:
        set_label(session, part, label, label.of(source))


def merge_labels(kept: Finding, others: Sequence[Finding]) -> None:
    """Give `kept` each label that any of the findings has. Refuse where two of them disagree."""
    for label in LABELS:
        holders = {folded(value): each for each in (*others, kept) if (value := label.of(each))}
        if len(holders) > 1:
            one, other, *_ = holders.values()
            raise InputError(
                f"{one.id} has the {label.noun} {label.of(one)} and {other.id} has {label.of(other)}."
                " Which is right? Give both the same, and then merge them."
            )
        for holder in holders.values():
            setattr(kept, label.column, label.of(holder))


def return_labels(session: Session, source: Finding, still_merged: Sequence[Finding]) -> None:
    """After a merge is undone, clear the labels that `source` had only from the finding that has left."""
    for label in LABELS:
        notes = select(Event.note).filter_by(finding_id=source.id, action=label.action)
        is_own = session.scalar(notes.order_by(Event.id.desc()).limit(1)) == label.note(label.of(source))
        if not is_own and not any(map(label.of, still_merged)):
            setattr(source, label.column, None)


def assignees(session: Session) -> list[str]:
    """Return the names that findings are assigned to."""
    names = select(Finding.assignee).where(NOT_MERGED, Finding.assignee.is_not(None)).distinct()
    return sorted(filter(None, session.scalars(names)), key=folded)


def assigned_to(session: Session, names: Sequence[str]) -> ColumnElement[bool]:
    """Return the condition that a finding has one of these assignees, in any letter case."""
    wanted = {folded(read_assignee(name) or NOBODY) for name in names}
    named = Finding.assignee.in_([name for name in assignees(session) if folded(name) in wanted])
    return named | Finding.assignee.is_(None) if NOBODY in wanted else named
