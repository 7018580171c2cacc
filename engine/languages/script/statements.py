"""Tells what a statement does from its words, without parsing it."""

import re
from collections.abc import Sequence
from functools import lru_cache

import apsw
from msgspec import Struct

from ...model.comparison import Comparison, Tolerance
from ...model.trace import Trace
from ...model.tree import Node
from .tokens import outer_words, token_texts, tokens

_READS = {"SELECT", "VALUES", "WITH", "FROM", "TABLE", "EXPLAIN", "SHOW", "DESCRIBE", "PIVOT", "("}
_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO"}
_ANSWERS = {"PRAGMA", "CALL", "EXECUTE", "FETCH"}
_SUMS = {"SUM", "AVG", "TOTAL"}
# The keywords and marks after which an expression or a clause is complete.
_ENDINGS = {
    *("END", "NULL", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"),
    *("ASC", "DESC", "FIRST", "LAST", "NOTHING", ")", "]"),
}
_CONTROLS = {
    "BEGIN": "begin",
    "START": "begin",
    "COMMIT": "commit",
    "END": "commit",
    "ROLLBACK": "rollback",
    "ABORT": "rollback",
    "SAVEPOINT": "savepoint",
    "RELEASE": "release",
}
# A call whose value depends on the clock, on chance or on the engine's version.
NONDETERMINISTIC = re.compile(
    r"\b(random\w*|now|gen_random_uuid|uuid\w*|(clock|statement|transaction)_timestamp|timeofday|today"
    r"|(sqlite_|turso_)?version|sqlite_source_id|current_(database|schema)|pg_backend_pid)\s*\("
    r"|\b(rand|sysdate|cur(date|time)|utc_\w+|connection_id|database)\s*\(|\bunix_timestamp\s*\(\s*\)|@@version"
    r"|'now'|\bcurrent_(date|time|timestamp)\b|\b(date|time|datetime|unixepoch|julianday)\s*\(\s*\)"
    r"|\b(tablesample|using\s+sample)\b",
    re.IGNORECASE,
)
# A value that says which engine, database or connection this is.
NAMES_THE_ENGINE = re.compile(
    r"\b((sqlite_|turso_|pragma_)?version|sqlite_source_id|current_(database|schema)|pg_backend_pid)\s*\(\s*\)"
    r"|\b(sqlite_compileoption_\w+|pragma_compile_options|server_version\w*)\b",
    re.IGNORECASE,
)
# These describe the engine's build, its files or its settings, and not the data.
_ABOUT_THE_ENGINE = re.compile(
    r"PRAGMA (\w+ \. )?(JOURNAL_\w+|\w*PAGE_\w+|FREELIST_COUNT|CACHE_\w+|WAL_\w+|MMAP_SIZE|SYNCHRONOUS"
    r"|LOCKING_MODE|BUSY_TIMEOUT|COMPILE_OPTIONS|(DATABASE|FUNCTION|MODULE|PRAGMA|COLLATION)_LIST"
    r"|(DATA_|SCHEMA_)?VERSION|PLATFORM|DATABASE_SIZE|STORAGE_INFO)\b|SHOW (?!TABLES)"
)


class StatementTraits(Struct, frozen=True):
    """What a statement's words say about it."""

    verb: str
    writes: bool
    answers: bool  # It may return rows.
    control: str  # The construct that it amounts to, if it controls a transaction.
    table: str  # The table that it creates, as spelled.
    comparison: Comparison


def expects_operand(word: str) -> bool:
    """Return whether something must follow a token, as it must follow `+` or `WHERE`."""
    return word not in _ENDINGS and (word in apsw.keywords or not re.search(r"""[\w'"`\]]""", word))


def _created_table(statement: str) -> str:
    """Return the name of the table that a statement creates, as it is spelled, or ""."""
    found = list(tokens(statement))
    words = [token.text for token in found]
    if words[:1] != ["CREATE"] or "TABLE" not in words[1:4] or "VIRTUAL" in words[1:2]:
        return ""
    first = words.index("TABLE") + 1
    if words[first : first + 3] == ["IF", "NOT", "EXISTS"]:
        first += 3
    last = first + 2 if words[first + 1 : first + 2] == ["."] else first
    return statement[found[first].start : found[last].end] if last < len(found) else ""


def _is_compared(statement: str, words: list[str], *, writes: bool) -> bool:
    """Return whether two right engines must give one answer to the statement."""
    if words[:1] == ["EXPLAIN"] or _ABOUT_THE_ENGINE.match(" ".join(words[:4]) + " "):
        return False
    # Over a table, such a call often only feeds a filter or a length, so the reference is asked twice.
    return writes or "FROM" in words or not NONDETERMINISTIC.search(statement)


@lru_cache(maxsize=1024)
def traits(statement: str) -> StatementTraits:
    """Return a statement's traits."""
    words, outer = token_texts(statement), outer_words(statement)
    verb = words[0] if words else ""
    writes = verb not in _READS or not _CHANGES.isdisjoint(words)
    control = _CONTROLS.get(verb, "")
    return StatementTraits(
        verb=verb,
        writes=writes,
        answers=not writes or verb in _ANSWERS or "RETURNING" in outer or verb == "SELECT",
        control="rollback_to" if control == "rollback" and "TO" in outer else control,
        table=_created_table(statement),
        comparison=Comparison(
            ordered=not writes and "ORDER" in outer,
            every_column=Tolerance.NONE if _SUMS.isdisjoint(words) else Tolerance.ROUNDING,
            compared=_is_compared(statement, words, writes=writes),
        ),
    )


def texts_of(trace: Trace) -> list[str]:
    """Return the statements of a script."""
    return [str(node.value) for node in trace.nodes]


def verbatim(text: str, children: tuple[Node, ...] = ()) -> Node:
    """Return the node of a statement that runs as it is written."""
    return Node("verbatim", "", text, children)


def script_trace(nodes: Sequence[Node]) -> Trace:
    """Return a trace whose schema is the tables that the script opens with. The rest are its operations."""
    first = next((at for at, node in enumerate(nodes) if not traits(str(node.value)).table), len(nodes) - 1)
    return Trace("script", "", tuple(nodes[:first]), tuple(nodes[first:]))
