"""The driver for any PEP 249 module, which is connected afresh for each trace."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from .confinement import Confinement, local_settings, name_and_value, search_path
from .dbapi_catalog import MARKER, guessed_removals, removals
from .stepping import roll_back, run_steps

# The standard's names for errors, the most telling first. A driver may raise subclasses of its own.
_STANDARD_ERRORS = (
    "NotSupportedError",
    "IntegrityError",
    "DataError",
    "ProgrammingError",
    "OperationalError",
)
# A driver that opens transactions unasked does so for some first words and not for others.
_WRITES_AND_READS = {
    "UPDATE": "UPDATE {} SET id = 1",
    "DELETE": "DELETE FROM {}",
    "REPLACE": "REPLACE INTO {} VALUES (1)",
    "WITH": "WITH one AS (SELECT 1) DELETE FROM {}",
    "SELECT": "SELECT id FROM {}",
}


class UnsafeError(Exception):
    """A trace could not be kept to objects of its own, or would not start from an empty state."""


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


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
    """A connection that always gives one cursor, since in some drivers each has a transaction of its own."""

    def __init__(self, connection: Any) -> None:
        self._cursor = connection.cursor()
        self.commit, self.close = getattr(connection, "commit", lambda: None), connection.close

    def cursor(self) -> Any:
        return self._cursor


class Driver:
    """Tries the driver out, then runs traces, and removes what they leave in a database that lasts."""

    def __init__(self, hello: dict[str, Any]) -> None:
        self._module = importlib.import_module(hello["module"])
        self._dialect, self._stem = hello["dialect"], hello["stem"]
        self._open = partial(self._module.connect, *hello["arguments"], **hello.get("keywords", {}))
        self._on_connect: list[str] = []
        self._in_schema: bool = self._dialect["scratch_schemas"]
        self._local: dict[str, str] = {}  # Settings for each transaction, where a session's are unsafe.
        self._commits_itself = False
        self._dirty = True  # An earlier child may have died in the middle of a trace.
        self._details = self._learn(hello["settings"])

    def describe(self) -> dict[str, Any]:
        return {"version": str(getattr(self._module, "__version__", "")), "details": self._details}

    def _connect(self) -> Any:
        connection = self._open()
        if callable(getattr(connection, "autocommit", None)):
            connection.autocommit(True)
        else:
            for name, value in self._dialect["connection_attributes"].items():
                with suppress(AttributeError):
                    setattr(connection, name, value)
        if hasattr(connection, "prepare_threshold"):
            connection.prepare_threshold = None  # psycopg would leave statements on a server of any dialect.
        connection = _OneCursor(connection)
        for setting in self._on_connect:
            self._refusal(connection, setting)
        return connection

    def _refusal(self, connection: Any, statement: str) -> str:
        """Run and commit a statement. Return why it failed, or nothing if it did not."""
        try:
            _fetch(connection, statement)
            if not self._commits_itself:
                connection.commit()
        except Exception as error:
            if not self._commits_itself:
                roll_back(partial(_fetch, connection))
            return _first_line(error) or type(error).__name__
        return ""

    def _catalog(self, connection: Any) -> list[Any] | None:
        try:
            return _fetch(connection, self._dialect["catalog"])
        except Exception:
            roll_back(partial(_fetch, connection))
            return None

    def _learn(self, settings: list[str]) -> dict[str, Any]:
        """Try the driver out on a table of our own, and return what the parent must know."""
        table = f"{self._stem}.{MARKER}" if self._in_schema else f"{self._stem}_{MARKER}"
        self._tidy([])
        try:
            with closing(self._connect()) as connection:
                catalog = self._catalog(connection)
                begins_unasked = self._try_transactions(connection, table)
            with closing(self._connect()) as connection:
                # When in doubt it is shared, since that only costs a few constructs.
                self._shared = (
                    any(kind != "schema" for _, kind in catalog or ())
                    or bool(removals(self._catalog(connection) or (), self._stem))
                    or not self._refusal(connection, f"SELECT id FROM {table}")
                )
                accepted = self._try_settings(connection, settings)
                refusal = self._try_confinement(connection) if self._local else ""
        except Exception as error:
            if not removals(self._listed() or (), self._stem):
                self._tidy([])  # There may be no catalog to show the table.
                raise
            # The parent ends the run, after it has removed the table or said that it could not.
            self._shared, catalog, begins_unasked, accepted = True, None, {}, []
            refusal = _first_line(error)
        if self._shared and (left := self._tidy([])):
            refusal = f"a table cannot be dropped again ({next(iter(left.values()))})"
        return {
            "shared": self._shared,
            "catalog": catalog,
            "settings": accepted,
            "begins_unasked": begins_unasked,
            "refusal": refusal,
        }

    def _try_transactions(self, connection: Any, table: str) -> dict[str, bool]:
        """Return whether the driver opens a transaction, by a statement's first word, or {} if never."""

        def begins(statement: str) -> bool:
            _fetch(connection, statement)
            inside = not self._outside_transaction(connection)
            with suppress(Exception):
                connection.commit()
            return inside

        if self._in_schema:
            _fetch(connection, f"CREATE SCHEMA {self._stem}")
        verbs = {"CREATE": begins(f"CREATE TABLE {table} (id INTEGER)")}
        verbs["INSERT"] = begins(f"INSERT INTO {table} VALUES (1)")
        self._commits_itself = not verbs["INSERT"]
        if self._commits_itself:
            return {}
        for verb, statement in _WRITES_AND_READS.items():
            if not self._refusal(connection, statement.format(table)):
                verbs[verb] = begins(statement.format(table))
        return verbs

    def _outside_transaction(self, connection: Any) -> bool:
        """Return whether the statement just run has committed by itself."""
        try:
            for statement in self._dialect["transaction_probe"]:
                _fetch(connection, statement)
        except Exception:
            return True
        return False

    def _try_settings(self, connection: Any, settings: list[str]) -> list[str]:
        """Take up the settings that the engine accepts, and return them."""
        if not (self._shared and self._in_schema):
            self._on_connect = [setting for setting in settings if not self._refusal(connection, setting)]
            return self._on_connect
        accepted = []
        self._local = search_path(self._stem)
        for setting in settings:
            name, value = name_and_value(setting)
            if not self._refusal(connection, local_settings({name: value})):
                self._local[name] = value
                accepted.append(setting)
        return accepted

    def _try_confinement(self, connection: Any) -> str:
        confinement = Confinement(partial(_fetch, connection), self._local)
        if confinement.execute("SELECT current_schema()::text") != [(self._stem,)]:
            return "the server ignores a transaction's search path"
        return ""

    def _failure(self, error: Exception) -> dict[str, str]:
        names = [kind.__name__ for kind in type(error).__mro__]
        standard = next((name for name in _STANDARD_ERRORS if name in names), names[0])
        if standard == "NotSupportedError":
            name = standard
        elif self._dialect["errors_by_class"]:
            name = names[0]
        elif len(error.args) > 1 and isinstance(error.args[0], int):  # As MySQL's drivers give an error.
            message = getattr(error, "msg", error.args[1])
            return {"error": str(error.args[0]), "message": str(message).partition("\n")[0]}
        else:
            name = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or standard
        return {"error": name, "message": _first_line(error)}

    def run(self, request: dict[str, Any]) -> Iterator[Any]:
        if request.get("ask") == "catalog":
            catalog = self._listed()
            yield {"unsupported": "the catalog cannot be read"} if catalog is None else catalog
        elif request.get("ask") == "tidy":
            yield list(self._tidy(request["used"]).items())
        elif self._details["refusal"] or request["shared"] != self._shared:
            # Each new child tries the driver out again, and the parent has seen only the first one's result.
            cause = self._details["refusal"] or "the database no longer behaves as it did at the start"
            raise UnsafeError(f"no trace can be run safely: {cause}")
        elif self._shared:
            yield from self._run_and_tidy(request)
        else:
            yield from self._run_trace(request)

    def _run_and_tidy(self, request: dict[str, Any]) -> Iterator[Any]:
        if self._dirty and (left := self._tidy(request["used"])):
            removal, cause = next(iter(left.items()))
            raise UnsafeError(f"{removal} failed, so no further trace can start: {cause}")
        self._dirty = True
        yield from self._run_trace(request)
        self._dirty = bool(self._tidy(request["used"]))

    def _run_trace(self, request: dict[str, Any]) -> Iterator[Any]:
        with closing(self._connect()) as connection:
            execute = partial(_fetch, connection)
            commit = None if self._commits_itself else connection.commit
            if self._local:
                if refusal := self._refusal(connection, f"CREATE SCHEMA {self._stem}"):
                    raise RuntimeError(f"the scratch schema could not be created: {refusal}")
                # It commits each statement that stands outside the trace's own transactions.
                execute, commit = Confinement(execute, self._local).execute, None
            yield from run_steps(
                request, execute, self._failure, errors_abort=self._dialect["errors_abort"], commit=commit
            )
            if self._local:  # A pooler drops a connection that is left in a transaction.
                roll_back(partial(_fetch, connection))

    def _listed(self) -> list[Any] | None:
        with closing(self._connect()) as connection:
            return self._catalog(connection)

    def _tidy(self, used: list[str]) -> dict[str, str]:
        """Drop all that is ours. Return the statement for each object that is still there, with the cause."""
        with closing(self._connect()) as connection:
            for statement in self._dialect["before_dropping"]:
                self._refusal(connection, statement)
            if (catalog := self._catalog(connection)) is None:
                guesses = guessed_removals(self._stem, used, self._in_schema)
                causes = {removal: self._refusal(connection, removal) for removal in guesses}
                # DROP VIEW rightly fails on a table.
                return {it: cause for it, cause in causes.items() if cause and not it.startswith("DROP VIEW")}
            pending = removals(catalog, self._stem)
            while pending:  # A table may be free to go only once another has gone.
                causes = {removal: self._refusal(connection, removal) for removal in pending}
                catalog = self._catalog(connection)
                left = (
                    [it for it in pending if causes[it]] if catalog is None else removals(catalog, self._stem)
                )
                if len(left) >= len(pending):
                    return {it: causes.get(it) or "it is still listed" for it in left}
                pending = left
            return {}
