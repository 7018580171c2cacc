"""A database of Counterfarm's own on a user's MySQL server, and the removal of those that killed runs left.

A database is known to be abandoned when its run's lock file on this machine is free.
"""

from contextlib import ExitStack, closing, suppress
from typing import Any

import pymysql

from ...engine.errors import InputError
from ...toolbox.installs import locked
from ..hosts.mysql_session import connect, drop_database, fetch
from .leftovers import report_leftovers
from .scratch_schema import PREFIX, first_line, forget, is_abandoned, is_scratch, lock_place, scratch_name

# Long enough for a statement that was just ended to let go of its locks.
DROP_WAIT_SECONDS = 10
_SILENCE_SECONDS = 60  # A frozen server must not hold up the run for ever.


def cause_of(error: Exception) -> str:
    """Return the words of a PyMySQL error, without its number."""
    return first_line(Exception(error.args[-1] if error.args else error))


class ScratchDatabase:
    """A new database that is dropped on closing."""

    def __init__(self, arguments: dict[str, Any], shown: str) -> None:
        self.name = scratch_name()
        self._arguments, self._shown = {"read_timeout": _SILENCE_SECONDS, **arguments}, shown
        self._held = ExitStack()
        try:
            connection = connect(self._arguments)
        except (pymysql.Error, OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"{shown}: cannot connect: {cause_of(error)}. Check the URL and the server."
            ) from None
        try:
            with closing(connection):
                self._create(connection)
        except BaseException as error:
            self.close()
            if not isinstance(error, pymysql.Error):
                raise
            pattern = PREFIX.replace("_", "\\_")
            raise InputError(
                f"{shown}: cannot create a scratch database: {cause_of(error)}."
                f" Allow it with: GRANT ALL ON `{pattern}%`.* TO this user."
            ) from None

    def _create(self, connection: Any) -> None:
        with suppress(OSError):  # With a read-only cache, no later run can tell that it was abandoned.
            self._held.enter_context(locked(lock_place(self.name)))
        try:
            fetch(connection, f"CREATE DATABASE {self.name}")
        except pymysql.Error:
            if connection.open:  # The server refused, so there is nothing for a later run to drop.
                forget(self.name)
            raise
        except BaseException:
            self._drop(self.name)  # Ctrl-C may have come after it was made.
            raise
        self._held.callback(self._drop, self.name)
        for (name,) in fetch(connection, "SHOW DATABASES"):
            if is_scratch(name) and is_abandoned(name, comment=""):
                self._drop(name)

    def others(self) -> list[str]:
        """Return the names of the databases that the user can reach now."""
        with closing(connect(self._arguments)) as connection:
            return [name for (name,) in fetch(connection, "SHOW DATABASES")]

    def _drop(self, name: str) -> None:
        try:
            with closing(connect(self._arguments)) as connection:
                with suppress(pymysql.Error):  # A server that only speaks MySQL's protocol may lack it.
                    fetch(connection, f"SET lock_wait_timeout = {DROP_WAIT_SECONDS}")
                drop_database(connection, name)
        except pymysql.Error as error:
            report_leftovers(self._shown, [f"DROP DATABASE IF EXISTS {name}"], cause_of(error))
        else:
            forget(name)

    def close(self) -> None:
        self._held.close()
