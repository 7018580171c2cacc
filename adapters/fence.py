"""Keeps statements to the farm's own tables on a server that belongs to the user.

It judges by words, strings included, so it refuses too much rather than too little.
"""

import re
from collections.abc import Iterable

from ..engine.observation import Observation, Outcome

REFUSED = Observation(
    Outcome.UNSUPPORTED, message="it could reach beyond the farm's own tables on this server"
)

_GAP = r"(?:\s|--[^\n]*\n|/\*[^*/]*\*/)"
_OF_TABLES = re.compile(
    rf"""{_GAP}*+(?:\(|(?:SELECT|WITH|VALUES|INSERT|REPLACE|UPDATE|DELETE|MERGE
        |BEGIN|START|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE
        |(?:CREATE|ALTER|DROP)\s+(?:(?:UNIQUE|TEMP|TEMPORARY|OR\s+REPLACE)\s+)?(?:TABLE|INDEX|VIEW|TRIGGER)
    )\b(?!\s+PREPARED))""",
    re.IGNORECASE | re.VERBOSE,
)
# Catalogs, what adds one, and functions that take a table, a query or a file as text.
_BEYOND_TABLES = {
    "postgres": r"\b(?:pg_\w+|lo_\w+|lo(?:read|write)|set_config|\w+_to_xml\w*|ts_stat|ts_rewrite"
    r"|nextval|setval|schema|owner|tablespace)\b|\bU&",
    "sqlite": r"\b(?:sqlite_\w+|pragma_\w+|dbstat|load_extension|(?:read|write)file|fsdir|autoincrement)\b",
    "duckdb": r"\b(?:(?:duckdb|pragma|sqlite|pg|read|parquet)_\w+|\w+_scan|query|query_table|glob"
    r"|sniff_csv|setval|nextval)\b|\b(?:FROM|JOIN)\s+['\"]",
}


class Fence:
    """`schemas` may not stand before a dot, and `names` may not stand anywhere."""

    def __init__(self, dialect: str, *, schemas: Iterable[str] = (), names: Iterable[str] = ()) -> None:
        patterns = [_BEYOND_TABLES[dialect]]
        # A name that needs quotes is known by its longest word.
        if words := _longest_words(schemas):
            patterns.append(rf"(?<!\w)(?:{words})(?:\"?\s*(?:\.|/\*|--)|(?!\w)[^\n\"']*\"\s*(?:\.|/\*|--))")
        if words := _longest_words(names):
            patterns.append(rf"(?<!\w)(?:{words})(?!\w)")
        self._reaches_out = re.compile("|".join(patterns), re.IGNORECASE).search

    def refusals(self, statements: list[str]) -> dict[int, Observation]:
        suspect = self._reaches_out("\n".join(statements))
        return {
            position: REFUSED
            for position, statement in enumerate(statements)
            if not _OF_TABLES.match(statement) or (suspect and self._reaches_out(statement))
        }


def _longest_words(names: Iterable[str]) -> str:
    return "|".join(re.escape(max(re.findall(r"\w+", name) or [name], key=len)) for name in names)
