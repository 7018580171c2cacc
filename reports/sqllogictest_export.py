"""A witness in the sqllogictest format: SQLite's original, or DuckDB's variety for DuckDB."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ..engine.bundle import Bundle
from ..engine.observation import Outcome
from .literals import comment
from .sql_export import plain_story
from .sql_story import Statement, Story
from .witness_text import InexpressibleError, preamble

Rows = Sequence[Sequence[Any]]

# A blank line ends a record, `----` ends its SQL, and `#` begins a comment.
_BREAKS_A_RECORD = re.compile(r"^(\s*$|----|#)|\r", re.MULTILINE)
# Runners disagree on text outside printable ASCII and on runs of spaces, and give some words a meaning.
_PLAIN_TEXT = re.compile(r"(?!NULL$|\(empty\)$|#|----|<!?REGEX>|<FILE>)[!-~]+( [!-~]+)*")


def _sql(text: str) -> str:
    text = text.strip()
    if _BREAKS_A_RECORD.search(text):
        raise InexpressibleError("a statement holds a line that would end its record")
    return text


def _statement(statement: Statement, story: Story) -> str:
    duckdb = story.dialect == "duckdb"
    if statement.fails is None and not duckdb:
        raise InexpressibleError("one of its statements may either fail or succeed")
    word = {False: "ok", True: "error", None: "maybe"}[statement.fails]
    return f"statement {word}\n{_sql(statement.text)}" + ("\n----" if duckdb and word != "ok" else "")


def _letter(column: Sequence[Any]) -> str:
    kinds = {int if isinstance(cell, bool) else type(cell) for cell in column if cell is not None}
    for letter, allowed in (("I", {int}), ("R", {int, float}), ("T", {int, str})):
        if kinds <= allowed:
            return letter
    raise InexpressibleError("a column of the answer holds a blob, or both reals and text")


def _cell(value: Any, letter: str, story: Story) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, int | float):
        if letter == "R" and story.dialect != "duckdb":
            return f"{value + 0.0:.3f}"
        return str(value + 0)
    return str(value) or "(empty)"


def _result(rows: Rows, letters: str, story: Story) -> list[list[str]]:
    cells = [
        [_cell(value, letter, story) for value, letter in zip(row, letters, strict=False)] for row in rows
    ]
    return cells if story.comparison.ordered else sorted(cells)


def _as_read(rows: Rows, letters: str) -> Rows:
    """A runner converts each cell to its column's letter, which can hide a wrong type."""

    def converted(value: Any, letter: str) -> Any:
        if letter == "T" or value is None:
            return value
        number = re.match(r"\s*[-+]?\d+(\.\d*)?", value) if isinstance(value, str) else None
        value = value if isinstance(value, int | float) else float(number[0]) if number else 0
        return int(value) if letter == "I" and math.isfinite(value) else value

    return [[converted(value, letter) for value, letter in zip(row, letters, strict=False)] for row in rows]


def _query(story: Story) -> str:
    expected, actual = story.expected.rows, story.actual.rows
    for cell in (cell for row in expected for cell in row):
        if isinstance(cell, str) and cell and not _PLAIN_TEXT.fullmatch(cell):
            raise InexpressibleError("the answer holds text that runners print in different ways")
        if isinstance(cell, float) and not math.isfinite(cell):
            raise InexpressibleError("the answer holds an infinity or a NaN")
    letters = "".join(map(_letter, zip(*expected, strict=True))) or "T" * len(actual[0])
    result = _result(expected, letters, story)
    same_width = all(len(row) == len(letters) for row in actual)
    if story.actual.succeeded and same_width and result == _result(_as_read(actual, letters), letters, story):
        raise InexpressibleError("the two answers differ only in type or in digits that the format drops")
    separator = "\t" if story.dialect == "duckdb" else "\n"
    order = "nosort" if story.comparison.ordered else "rowsort"
    return "\n".join([f"query {letters} {order}", _sql(story.last), "----", *map(separator.join, result)])


def _last(story: Story) -> str:
    if story.expected.outcome is Outcome.ROWS and (story.expected.rows or story.actual.rows):
        return _query(story)
    if story.actual.outcome is Outcome.ERROR and not story.expected.succeeded:
        raise InexpressibleError("both systems fail, with errors of different classes")
    fails = {Outcome.ROWS: False, Outcome.ERROR: True}.get(story.expected.outcome)
    return _statement(Statement(story.last, fails), story)


def write_sqllogictest(bundle: Bundle) -> str:
    story = plain_story(bundle)
    setup = [*map(Statement, story.settings_for(bundle.target.version)), *story.setup]
    records = [comment(preamble(bundle), "#"), *(_statement(statement, story) for statement in setup)]
    return "\n\n".join([*records, _last(story)]) + "\n"
