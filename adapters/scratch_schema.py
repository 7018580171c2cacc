"""A schema of the farm's own on a Postgres server, for as long as one connection holds its lock."""

import hashlib
import secrets
from contextlib import suppress

import psycopg

from ..engine.errors import InputError
from .spec import without_passwords

PREFIX = "counterfarm_"
CONNECT_SECONDS = 10
_TOKEN_DIGITS = 12


def _name(token: str) -> str:
    """It ends in a check of itself, so that no schema of the user's can be taken for a leftover."""
    return f"{PREFIX}{token}_{hashlib.sha256(token.encode()).hexdigest()[:8]}"


def scratch_name() -> str:
    return _name(secrets.token_hex(_TOKEN_DIGITS // 2))


def _token(name: str) -> str:
    return name.removeprefix(PREFIX)[:_TOKEN_DIGITS]


def first_line(error: Exception) -> str:
    return without_passwords(str(error)).strip().partition("\n")[0].rstrip(".")


class ScratchSchema:
    """A superuser also makes a role of the same name, which owns the schema and may touch nothing else."""

    def __init__(self, url: str, shown: str) -> None:
        self.name = scratch_name()
        self._url = url
        self._role = False
        try:
            self._connection = self._connect()
        except psycopg.Error as error:
            raise InputError(
                f"{shown}: cannot connect: {first_line(error)}. Check the URL and the server."
            ) from None
        try:
            self._create()
        except BaseException as error:
            self.close()
            if not isinstance(error, psycopg.Error):
                raise
            raise InputError(
                f"{shown}: cannot create a scratch schema: {first_line(error)}. "
                "Use a database in which this role may CREATE."
            ) from None

    def _connect(self) -> psycopg.Connection:
        return psycopg.connect(
            self._url, autocommit=True, connect_timeout=CONNECT_SECONDS, prepare_threshold=None
        )

    def _execute(self, statement: str) -> list[tuple]:
        cursor = self._connection.execute(statement.encode())
        return cursor.fetchall() if cursor.description else []

    def _create(self) -> None:
        [(version, superuser)] = self._execute(
            "SELECT current_setting('server_version'), current_setting('is_superuser')"
        )
        self.version: str = version.split()[0]
        self.other_schemas = [name for (name,) in self._execute("SELECT nspname::text FROM pg_namespace")]
        with suppress(psycopg.Error):  # A server that only speaks Postgres's protocol may have no such locks.
            self._lock(self.name)
            self._sweep()
        if superuser == "on":
            self._execute(f"CREATE ROLE {self.name} NOLOGIN")
            self._role = True
        self._execute(f"CREATE SCHEMA {self.name}")

    def _lock(self, name: str) -> bool:
        return self._execute(f"SELECT pg_try_advisory_lock({int(_token(name), 16)})")[0][0]

    def _sweep(self) -> None:
        """Remove what killed runs have left."""
        for name in self.other_schemas:
            if name == _name(_token(name)) and self._lock(name):
                self._drop(name, role=True)

    def _drop(self, name: str, *, role: bool) -> None:
        with suppress(psycopg.Error):
            self._execute(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{name}'"
            )
        with suppress(psycopg.Error):
            self._execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
            if role:
                self._execute(f"DROP OWNED BY {name}; DROP ROLE {name}")

    @property
    def reset(self) -> list[str]:
        """Statements with which another connection empties the schema and enters it."""
        name = self.name
        drop, create = f"DROP SCHEMA IF EXISTS {name} CASCADE", f"CREATE SCHEMA {name}"
        if self._role:
            return ["RESET ROLE", drop, f"{create} AUTHORIZATION {name}", f"SET ROLE {name}"]
        return [drop, create]

    def close(self) -> None:
        try:
            self._execute("SELECT 1")
        except psycopg.Error:
            self._connection.close()
            with suppress(psycopg.Error):  # It may have restarted. If it is gone, the next run sweeps.
                self._connection = self._connect()
        self._drop(self.name, role=self._role)
        self._connection.close()
