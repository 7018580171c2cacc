"""Tells an engine that could not read a statement from one that read it and refused it."""

import re

from ...model.observation import ErrorClass, Observation
from ...model.trace import Trace
from .statements import texts_of
from .tokens import token_texts

_SYNTAX_ERROR = re.compile(
    r"syntax error|parser error|unrecognized token|incomplete input|unterminated|unexpected (token|end)"
    r"|failed to parse|expected .* but found|error in your SQL syntax",
    re.IGNORECASE,
)
_UNKNOWN_NAME = re.compile(
    r"no such [\w -]+: (?P<after>\S+)|unknown (?:database|datatype for \S+:) (?P<unknown>\S+)"
    r"|(?P<before>\S+?)(?:\([^)]*\))? (?:does not exist|doesn't exist|not found)"
    r"|unknown (?:column|collation:|system variable|data type:) (?P<lacked>\S+)",
    re.IGNORECASE,
)
# What apsw, sqlite3, Postgres and DuckDB say of a placeholder such as `?` or `$1` that was given no value.
NO_VALUE_BOUND = re.compile(
    r"has \d+ bindings|number of bindings|value for binding|there is no parameter|bind message supplies"
    r"|prepared statement needs|values were not provided for",
    re.IGNORECASE,
)
_QUOTES = "\"'`[]!"


def _defined_names(trace: Trace) -> set[str]:
    """Return every word of the statements that create or alter something, in capitals."""
    defining = (words for words in map(token_texts, texts_of(trace)) if words[:1] in (["CREATE"], ["ALTER"]))
    return {word.strip(_QUOTES).upper() for words in defining for word in words}


def misread(trace: Trace, answer: Observation) -> bool:
    """Return whether an error says that the engine cannot parse the statement, or lacks what it refers to.

    A name that the script itself defines is no lack of the engine's: its table may have been rolled back.
    """
    if answer.error and NO_VALUE_BOUND.search(answer.message):
        return True
    if answer.error not in (ErrorClass.INVALID, ErrorClass.OTHER):
        return False
    if _SYNTAX_ERROR.search(answer.message):
        return True
    found = _UNKNOWN_NAME.search(answer.message)
    if found is None:
        return False
    name = found[str(found.lastgroup)].rpartition(".")[2].strip(_QUOTES).upper()
    return name not in _defined_names(trace)
