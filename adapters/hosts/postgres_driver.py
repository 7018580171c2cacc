"""Postgres through libpq's pipeline: a whole trace is sent before its first answer is read."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus

from .stepping import OUTSIDE, WRITE_INSIDE, too_many_rows

RECOVERY_SECONDS = 10.0  # After a backend crashes, the server restarts every other.

# An error aborts a whole transaction in Postgres, and only its own statement in SQLite. So each write sets
# this savepoint, which a failure skips, and each statement first returns to the last one that was set.
_MARK = b"SAVEPOINT counterfarm_step"
_RETURN = b"ROLLBACK TO counterfarm_step"
_COPIES = (ExecStatus.COPY_IN, ExecStatus.COPY_OUT, ExecStatus.COPY_BOTH)


class ConnectionLostError(Exception):
    pass


class Driver:
    def __init__(self, hello: dict[str, Any]) -> None:
        self._hello = hello
        self._connect()

    def describe(self) -> dict[str, Any]:
        return {"recovers": True}

    def _connect(self) -> None:
        schema = self._hello["schema"]
        self._connection = psycopg.connect(self._hello["address"], autocommit=True, application_name=schema)
        self._wire = self._connection.pgconn
        self._wire.nonblocking = 0
        self._rows = Transformer(self._connection)
        # A server that only speaks Postgres's protocol may refuse any of these.
        for name, value in self._hello["settings"].items():
            self._wire.exec_(f"SET {name} = {value}".encode())
        # The backend of a child that was killed may still hold locks.
        self._wire.exec_(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            f"WHERE application_name = '{schema}' AND pid <> pg_backend_pid()".encode()
        )
        self._connection.execute(f"SET search_path = {schema}".encode())
        self._changed_by_script = False

    def _reconnect(self) -> None:
        self._connection.close()
        deadline = time.monotonic() + RECOVERY_SECONDS
        while True:
            try:
                return self._connect()
            except psycopg.OperationalError as error:
                if "the database system is" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _reset(self) -> None:
        statements = self._hello["reset"]
        if self._changed_by_script or self._connection.closed:
            self._reconnect()
            statements = [*self._hello["purge"], *statements]
        if self._wire.transaction_status != TransactionStatus.IDLE:
            self._wire.exec_(b"ROLLBACK")
        self._connection.execute("; ".join(statements).encode(), prepare=False)

    def run(self, request: dict[str, Any]) -> Iterator[Any]:
        try:
            self._reset()
        except psycopg.OperationalError:
            self._connection.close()  # The server has restarted since the last trace.
            self._reset()
        self._changed_by_script = request["script"]
        places = request["places"]
        steps = list(zip(request["steps"], OUTSIDE + places, places, strict=False))
        size = 1 if request["stream"] else len(steps) or 1
        self._wire.enter_pipeline_mode()
        try:
            for start in range(0, len(steps), size):
                for step in steps[start : start + size]:
                    self._send(*step)
                for _, before, _ in steps[start : start + size]:
                    yield self._answer(self._results()[before != OUTSIDE], request)
            self._wire.exit_pipeline_mode()
        except (ConnectionLostError, psycopg.OperationalError):
            self._reconnect()  # If the server is gone, that is no evidence about this trace.
            yield {"crash": "the server ended the connection"}

    def _send(self, statement: str, before: str, after: str) -> None:
        send = self._wire.send_query_params
        if before != OUTSIDE:
            send(_RETURN, None)
        send(statement.encode(errors="surrogatepass"), None)
        if after == WRITE_INSIDE:
            send(_MARK, None)
        self._wire.pipeline_sync()

    def _results(self) -> list[Any]:
        """Those of one step."""
        results: list[Any] = []
        while True:
            result = self._wire.get_result()
            if self._connection.closed:
                raise ConnectionLostError
            if result is None:
                continue
            if result.status == ExecStatus.PIPELINE_SYNC:
                return results
            if result.status in _COPIES:
                self._connection.close()
                raise ValueError("COPY to or from the client cannot be run")
            results.append(result)

    def _answer(self, result: Any, request: dict[str, Any]) -> Any:
        if result.status == ExecStatus.FATAL_ERROR:
            fields = (DiagnosticField.SQLSTATE, DiagnosticField.MESSAGE_PRIMARY)
            code, message = ((result.error_field(field) or b"").decode(errors="replace") for field in fields)
            return {"error": code, "message": message}
        if result.status == ExecStatus.PIPELINE_ABORTED:
            return {"unsupported": "the transaction has ended in a way that could not be followed"}
        if not result.ntuples:
            return []
        if result.ntuples >= request["rows"]:
            return too_many_rows(request)
        with suppress(psycopg.DataError):
            self._rows.set_pgresult(result)
            return self._rows.load_rows(0, result.ntuples, tuple)
        return {"unsupported": "the answer holds a value that Python has no form for"}

    def close(self) -> None:
        self._connection.close()
