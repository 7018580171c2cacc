"""A schema of Counterfarm's own on a Postgres server, and the removal of those that killed runs have left.

Nothing here uses session state, because the server may be behind a pooler. A schema is known to be abandoned
in one of two ways: its run's lock file on this machine is free, or the time in its comment is a day old.
"""

import hashlib
import re
import secrets
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg

from ...engine.errors import InputError
from ...toolbox.installs import lock_of, locked
from ...toolbox.settings import settings
from ..hosts.confinement import local_settings, search_path
from ..registry.spec import without_passwords
from .leftovers import report_leftovers

PREFIX = "counterfarm_"
CONNECT_SECONDS = 10
RENEWAL_SECONDS = 600
# Far longer than a pause of a run on another machine, or than two machines' clocks differ.
ABANDONED_SECONDS = 24 * 3600
# The backend of a child that was killed lets go of its locks within a second or two.
DROP_WAIT = {"lock_timeout": "10s"}
_TOKEN_DIGITS = 12
_IN_USE = "In use by Counterfarm at Unix time "


def _name(token: str) -> str:
    """Return a schema's name. It ends in a checksum, so that none of the user's is taken for a leftover.

    The first release checks the token alone, and so never takes one of these for a leftover of its own.
    """
    return f"{PREFIX}{token}_{hashlib.sha256(f'{PREFIX}{token}'.encode()).hexdigest()[:8]}"


def scratch_name() -> str:
    return _name(secrets.token_hex(_TOKEN_DIGITS // 2))


def is_scratch(name: str) -> bool:
    found = re.match(rf"{PREFIX}([0-9a-f]{{{_TOKEN_DIGITS}}})_", name)
    return found is not None and name == _name(found[1])


def first_line(error: Exception) -> str:
    """Return the first line of an error, without passwords."""
    return without_passwords(str(error)).strip().partition("\n")[0].rstrip(".")


def lock_place(name: str) -> Path:
    # A cache may be copied to another machine, where a free lock would say nothing about the run.
    return settings().cache / "schemas" / f"{name}@{socket.gethostname()}"


def forget(name: str) -> None:
    with suppress(OSError):
        lock_of(lock_place(name)).unlink()


def is_abandoned(name: str, comment: str) -> bool:
    with suppress(OSError):
        if lock_of(lock_place(name)).exists():
            try:
                with locked(lock_place(name), wait=False):
                    return True
            except BlockingIOError:
                return False
    renewed = comment.removeprefix(_IN_USE)
    return renewed.isdecimal() and time.time() - int(renewed) > ABANDONED_SECONDS


def _removals(name: str, *, role: bool) -> list[str]:
    return [f"DROP SCHEMA IF EXISTS {name} CASCADE", *([f"DROP ROLE IF EXISTS {name}"] if role else [])]


class ScratchSchema:
    """A new schema that is dropped on closing.

    A superuser also makes a role of the same name, which owns the schema and may touch nothing else.
    On a `private` server, which ends with the run, the schema needs no lock, renewal or removal.
    """

    def __init__(self, url: str, shown: str, *, private: bool = False) -> None:
        self.name = scratch_name()
        self._url, self._shown = url, shown
        self._role = False
        self._held = ExitStack()
        try:
            connection = self._connect()
        except psycopg.Error as error:
            raise InputError(
                f"{shown}: cannot connect: {first_line(error)}. Check the URL and the server."
            ) from None
        try:
            with connection:
                if private:
                    self._create(connection)
                else:
                    self._create_among_others(connection)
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

    def _create_among_others(self, connection: psycopg.Connection) -> None:
        with suppress(OSError):  # With a read-only cache, the comment alone says that the schema is in use.
            self._held.enter_context(locked(lock_place(self.name)))
        try:
            self._create(connection)
        except (psycopg.Error, InputError):
            forget(self.name)  # The transaction was rolled back, so there is nothing to drop.
            raise
        except BaseException:
            self._drop(self.name, role=self._role)  # Ctrl-C may have come after the commit.
            raise
        self._held.callback(self._drop, self.name, role=self._role)
        self._keep_renewing()
        self._sweep(connection)

    def _create(self, connection: psycopg.Connection) -> None:
        with connection.transaction():
            [(version, superuser)] = connection.execute(
                "SELECT current_setting('server_version'), current_setting('is_superuser')"
            )
            self.version: str = version.split()[0]
            self.other_schemas = [
                name for (name,) in connection.execute("SELECT nspname::text FROM pg_catalog.pg_namespace")
            ]
            self._role = superuser == "on"
            creation = [f"CREATE ROLE {self.name} NOLOGIN"] if self._role else []
            for statement in (*creation, *self.reset(), local_settings(self.confinement)):
                connection.execute(statement.encode())
            if connection.execute("SELECT current_schema()::text").fetchone() != (self.name,):
                raise InputError(f"{self._shown}: this server ignores a transaction's search path.")

    def _sweep(self, connection: psycopg.Connection) -> None:
        """Remove what killed runs have left, as far as it belongs to this role."""
        query = """
            SELECT nspname::text, coalesce(obj_description(oid, 'pg_namespace'), ''),
                pg_get_userbyid(nspowner) = nspname
            FROM pg_catalog.pg_namespace WHERE pg_has_role(nspowner, 'USAGE')
        """
        with suppress(psycopg.Error):  # A server that only speaks Postgres's protocol may lack these.
            for name, comment, role in connection.execute(query).fetchall():
                if is_scratch(name) and is_abandoned(name, comment):
                    self._drop(name, role=role)

    def _keep_renewing(self) -> None:
        closed = threading.Event()

        def renew() -> None:
            while not closed.wait(RENEWAL_SECONDS):
                with suppress(psycopg.Error), self._connect() as connection:
                    connection.execute(self._renewal().encode())

        threading.Thread(target=renew, daemon=True).start()
        self._held.callback(closed.set)

    def _renewal(self) -> str:
        return f"COMMENT ON SCHEMA {self.name} IS '{_IN_USE}{time.time():.0f}'"

    @property
    def confinement(self) -> dict[str, str]:
        """The settings under which a statement can touch this schema alone."""
        return search_path(self.name) | ({"role": self.name} if self._role else {})

    def reset(self) -> list[str]:
        """Return statements that empty the schema, to be run in one transaction."""
        owner = f" AUTHORIZATION {self.name}" if self._role else ""
        return [*_removals(self.name, role=False), f"CREATE SCHEMA {self.name}{owner}", self._renewal()]

    def _drop(self, name: str, *, role: bool) -> None:
        removals = _removals(name, role=role)
        try:
            with self._connect() as connection:
                connection.execute("; ".join([local_settings(DROP_WAIT), *removals]).encode())
        except psycopg.Error as error:
            report_leftovers(self._shown, removals, first_line(error))
        else:
            forget(name)

    def close(self) -> None:
        self._held.close()
