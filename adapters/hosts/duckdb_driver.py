"""DuckDB from 0.9.1."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb  # pyright: ignore[reportMissingImports]

# A release that lacks one of these has no need of it.
AT_CONNECT = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "enable_external_access": "false",
    "python_enable_replacements": "false",
    "threads": "1",
    "async_threads": "0",
    "temp_directory": "",
    "memory_limit": "1GB",
}
ALIGNMENT = {
    "integer_division": "true",
    "default_null_order": "'nulls_first_on_asc_last_on_desc'",
    "ieee_floating_point_ops": "false",
    "error_on_division_by_zero": "false",
}
# A fresh database costs as much as a hundred statements, so it is emptied instead, this many times.
TRACES_PER_DATABASE = 100


class Driver:
    def __init__(self, hello: dict[str, Any]) -> None:
        probe = duckdb.connect(":memory:")
        known = {name for (name,) in probe.execute("SELECT name FROM duckdb_settings()").fetchall()}
        probe.close()
        self._config = {name: value for name, value in AT_CONNECT.items() if name in known}
        self._settings = [f"SET {name} = {value}" for name, value in ALIGNMENT.items() if name in known]
        if hello["options"].get("optimizer") == "off":
            self._settings.append("PRAGMA disable_optimizer")
        self._connection: Any = None
        self._traces = 0

    def describe(self) -> dict[str, Any]:
        return {}

    def _connect(self) -> None:
        self.close()
        self._connection = duckdb.connect(":memory:", config=self._config)
        self._traces = 0
        for setting in self._settings:
            self._connection.execute(setting)

    def _reset(self, request: dict[str, Any]) -> None:
        if self._connection is None or request["isolated"] or self._traces >= TRACES_PER_DATABASE:
            self._connect()
        # A script may have changed anything at all.
        self._traces = TRACES_PER_DATABASE if request["isolated"] else self._traces + 1
        if request["isolated"]:
            return
        with suppress(duckdb.Error):  # No transaction was open.
            self._connection.execute("ROLLBACK")
        try:
            self._connection.execute(
                "DROP SCHEMA IF EXISTS scratch CASCADE; CREATE SCHEMA scratch; USE scratch"
            )
        except duckdb.Error:
            self._connect()

    def run(self, request: dict[str, Any]) -> Iterator[Any]:
        self._reset(request)
        execute, most_rows, silent = self._connection.execute, request["rows"], set(request["silent"])
        transactions = {int(position): begins for position, begins in request["transactions"].items()}
        in_transaction = aborted = False
        for position, statement in enumerate(request["steps"]):
            if aborted:
                yield {"unsupported": "in DuckDB an error ends the whole transaction"}
                continue
            try:
                rows = execute(statement).fetchmany(most_rows)
            except Exception as error:
                name = type(error).__name__
                if name in ("InternalException", "FatalException"):
                    self.close()
                    yield {"crash": str(error).split("\n")[0]}
                    return
                aborted = in_transaction
                yield {"error": name, "message": str(error).split("\n")[0]}
                continue
            in_transaction = transactions.get(position, in_transaction)
            if len(rows) < most_rows:
                # A write answers with a count of rows, which is no part of SQL.
                yield [] if position in silent else rows
            else:
                yield {"unsupported": f"the answer has {most_rows:,} rows or more"}

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
