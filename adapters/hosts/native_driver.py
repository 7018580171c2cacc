"""The driver for a build without Python bindings: a shared library, or a command-line shell."""

import ctypes
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from . import sqlite_library, sqlite_shell
from .shell_check import UnfitShellError, check_shell, is_extreme
from .stepping import too_many_rows

FORKS = True

Connection = sqlite_library.Connection | sqlite_shell.Connection
_REFUSALS = (sqlite_library.StatementError, sqlite_shell.StatementError)
# The result codes that the dialect's rules know, by the names that apsw gives them.
_NAMES = {1: "SQL", 7: "NoMem", 9: "Interrupt", 13: "Full", 18: "TooBig", 19: "Constraint", 20: "Mismatch"}


class UnfitBuildError(Exception):
    """The build cannot be driven. The message is the reason."""


def _library(path: str, on_file: bool) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        reason = str(error).removeprefix(f"{path}: ")
        raise UnfitBuildError(f"it does not load as a shared library: {reason}") from error
    if missing := [name for name in sqlite_library.FUNCTIONS if not hasattr(library, name)]:
        raise UnfitBuildError(f"the library does not export {', '.join(missing)}")
    if on_file and not hasattr(library, "sqlite3_get_autocommit"):
        raise UnfitBuildError("the library does not export sqlite3_get_autocommit, which storage=file needs")
    return sqlite_library.load(path)


def _failure(error: Exception) -> dict[str, str]:
    if isinstance(error, _REFUSALS):
        return {"error": f"{_NAMES.get(error.code, f'Code{error.code}')}Error", "message": str(error)}
    return {"unsupported": "its text is not UTF-8" if isinstance(error, UnicodeError) else str(error)}


def _die_as(status: int, errors: bytes) -> NoReturn:
    """End this process as the shell ended, so that the parent locates and words it like any other crash."""
    os.write(2, errors)
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


class Driver:
    """Runs each trace in a new database. `hello` has the path of a `library` or of a `shell`."""

    def __init__(self, hello: dict[str, Any]) -> None:
        self._file = hello.get("file")
        self._engine_files: list[str] = []
        self._reads_extremes = True
        self._open: Callable[[str], Connection]
        if "library" in hello:
            library = _library(hello["library"], bool(self._file))
            self._open = partial(sqlite_library.Connection, library=library)
        else:
            self._open = partial(sqlite_shell.Connection, program=hello["shell"])
            try:
                self._engine_files, self._reads_extremes = check_shell(hello["shell"])
            except UnfitShellError as error:
                raise UnfitBuildError(f"the shell cannot be read exactly, because {error}") from None
        self._settings = self._accepted(hello["settings"])

    def describe(self) -> dict[str, Any]:
        return {"details": {"settings": self._settings, "files": self._engine_files}}

    def _accepted(self, settings: list[str]) -> list[str]:
        try:
            connection = self._open(self._new_database())
        except _REFUSALS as error:
            raise UnfitBuildError(f"it cannot open a new database: {error}") from None
        accepted = []
        for setting in settings:
            with suppress(*_REFUSALS):
                connection.run(setting, 2)
                accepted.append(setting)
        connection.close()
        return accepted

    def _new_database(self) -> str:
        if not self._file:
            return ":memory:"
        folder = Path(self._file).parent  # An engine may keep any files and folders beside its database.
        for leftover in folder.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        return self._file

    def _connect(self, database: str, earlier: list[str]) -> Connection:
        connection = self._open(database)
        for setting in self._settings:
            connection.run(setting, 2)
        if isinstance(connection, sqlite_shell.Connection):
            connection.remember("\n".join(earlier))
        return connection

    def run(self, request: dict[str, Any]) -> Iterator[Any]:
        try:
            yield from self._answers(request)
        except sqlite_shell.ShellDiedError as death:
            _die_as(*death.args)

    def _answers(self, request: dict[str, Any]) -> Iterator[Any]:
        steps, most_rows, reopens = request["steps"], request["rows"], request.get("reopens", ())
        database = self._new_database()
        connection: Connection | None = self._connect(database, [])
        for position, statement in enumerate(steps):
            if connection is None:
                yield {"unsupported": "the database did not open again"}
                continue
            try:
                if position in reopens and not connection.in_transaction():
                    connection.close()
                    connection = None  # It stays so if the file does not open.
                    connection = self._connect(database, steps[:position])
                rows = connection.run(statement, most_rows) if statement else []
            except (*_REFUSALS, sqlite_shell.UnreadableError, UnicodeError) as error:
                yield _failure(error)
                continue
            if len(rows) >= most_rows:
                yield too_many_rows(request)
            elif self._reads_extremes or not any(is_extreme(value) for row in rows for value in row):
                yield rows
            else:
                yield {"unsupported": "the shell does not print so large or so small a real exactly"}
        if connection:
            connection.close()
