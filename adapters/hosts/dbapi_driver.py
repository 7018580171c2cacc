"""Any PEP 249 driver, connected afresh for each trace."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from .stepping import run_steps

# The standard's names for errors, the most telling first. A driver may raise subclasses of its own.
_STANDARD_ERRORS = (
    "IntegrityError",
    "NotSupportedError",
    "DataError",
    "ProgrammingError",
    "OperationalError",
)
_NAMES = {
    "sqlite": "SELECT name FROM sqlite_master",
    "postgres": "SELECT nspname::text FROM pg_namespace",
    "duckdb": "SELECT schema_name FROM information_schema.schemata",
}


def _fetch(connection: Any, statement: str) -> list[Any]:
    cursor = connection.cursor()
    cursor.execute(statement)
    try:
        rows = cursor.fetchall()
    except Exception:
        # The standard lets a driver refuse to fetch after a statement that has no rows.
        if getattr(cursor, "description", True) is not None:
            raise
        return []
    return [tuple(row.values() if isinstance(row, dict) else row) for row in rows or ()]


class _OneCursor:
    """In DuckDB each cursor is a connection with a transaction of its own."""

    def __init__(self, connection: Any) -> None:
        self._cursor = connection.cursor()
        self.commit, self.close = getattr(connection, "commit", lambda: None), connection.close

    def cursor(self) -> Any:
        return self._cursor


class Driver:
    def __init__(self, hello: dict[str, Any]) -> None:
        self._module = importlib.import_module(hello["module"])
        self._dsn, self._dialect = hello["dsn"], hello["dialect"]
        self._settings: list[str] = []
        self._commits_itself = False
        self._details = self._learn(hello["marker"], hello["settings"])

    def describe(self) -> dict[str, Any]:
        return {"version": str(getattr(self._module, "__version__", "")), "details": self._details}

    def _connect(self) -> Any:
        connection = self._module.connect(self._dsn)
        if callable(getattr(connection, "autocommit", None)):
            connection.autocommit(True)
        else:
            name, value = ("isolation_level", None) if self._dialect == "sqlite" else ("autocommit", True)
            with suppress(AttributeError):
                setattr(connection, name, value)
        connection = _OneCursor(connection)
        for setting in self._settings:
            self._accepts(connection, setting)
        return connection

    def _accepts(self, connection: Any, *statements: str) -> bool:
        try:
            for statement in statements:
                _fetch(connection, statement)
                if not self._commits_itself:
                    connection.commit()
        except Exception:
            return False
        return True

    def _learn(self, marker: str, settings: list[str]) -> dict[str, Any]:
        """What the parent must know to keep to its own tables. `marker` is a name that nothing else has."""
        kind = "TABLE" if self._dialect == "sqlite" else "SCHEMA"
        table = marker if kind == "TABLE" else f"{marker}.t"
        drop = f"DROP {kind} {marker}" + " CASCADE" * (kind == "SCHEMA")
        with closing(self._connect()) as connection:
            self._settings = [setting for setting in settings if self._accepts(connection, setting)]
            try:
                names = [name for (name,) in _fetch(connection, _NAMES[self._dialect])]
            except Exception:
                names = None
            if kind == "SCHEMA":
                _fetch(connection, f"CREATE SCHEMA {marker}")
            _fetch(connection, f"CREATE TABLE {table} (id INTEGER)")
            _fetch(connection, f"INSERT INTO {table} VALUES (1)")
            self._commits_itself = self._outside_transaction(connection)
            with suppress(Exception):
                connection.commit()
        with closing(self._connect()) as connection:
            shared = self._accepts(connection, drop)
        return {
            "shared": shared,
            "names": names,
            "settings": self._settings,
            "autocommit": self._commits_itself,
        }

    def _outside_transaction(self, connection: Any) -> bool:
        """Whether the write just made has committed by itself, as all that follow then will."""
        probe = "SAVEPOINT s" if self._dialect == "postgres" else "COMMIT"
        try:
            _fetch(connection, probe)
        except Exception:
            return True
        return False

    def _failure(self, error: Exception) -> dict[str, str]:
        names = [kind.__name__ for kind in type(error).__mro__]
        standard = next((name for name in _STANDARD_ERRORS if name in names), names[0])
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        name = names[0] if self._dialect == "duckdb" else code or standard
        return {"error": name, "message": str(error).partition("\n")[0]}

    def run(self, request: dict[str, Any]) -> Iterator[Any]:
        self._tidy(request["tidy"] if request["stream"] else [])  # A child that died may have left some.
        with closing(self._connect()) as connection:
            if not self._accepts(connection, *request["prepare"]):
                raise RuntimeError("the scratch schema could not be created")
            yield from run_steps(
                request,
                lambda statement: _fetch(connection, statement),
                self._failure,
                errors_abort=self._dialect != "sqlite",
                commit=None if self._commits_itself else connection.commit,
            )
        self._tidy(request["tidy"])

    def _tidy(self, statements: list[str]) -> None:
        if statements:
            with closing(self._connect()) as connection:
                if self._dialect == "sqlite":
                    self._accepts(connection, "PRAGMA foreign_keys=OFF")
                for statement in statements:
                    self._accepts(connection, statement)
