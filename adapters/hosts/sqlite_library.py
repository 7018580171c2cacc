"""A connection to a shared library that has the sqlite3 C API.

Exported tests hold a copy of this file, so it imports only from the standard library.
"""

import ctypes
from typing import Any

_HANDLE, _INT, _TEXT = ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p
# Each function's result and arguments. No other is called, since a young engine's stub may abort.
FUNCTIONS = {
    "sqlite3_open": (_INT, _TEXT, _HANDLE),
    "sqlite3_close": (_INT, _HANDLE),
    "sqlite3_errmsg": (_TEXT, _HANDLE),
    "sqlite3_prepare_v2": (_INT, _HANDLE, _TEXT, _INT, _HANDLE, _HANDLE),
    "sqlite3_step": (_INT, _HANDLE),
    "sqlite3_finalize": (_INT, _HANDLE),
    "sqlite3_column_count": (_INT, _HANDLE),
    "sqlite3_column_type": (_INT, _HANDLE, _INT),
    "sqlite3_column_int64": (ctypes.c_int64, _HANDLE, _INT),
    "sqlite3_column_double": (ctypes.c_double, _HANDLE, _INT),
    "sqlite3_column_text": (_HANDLE, _HANDLE, _INT),
    "sqlite3_column_blob": (_HANDLE, _HANDLE, _INT),
    "sqlite3_column_bytes": (_INT, _HANDLE, _INT),
}
_ROW, _DONE = 100, 101
_INTEGER, _FLOAT, _STRING, _NULL = 1, 2, 3, 5


class StatementError(Exception):
    """The engine refused a statement. `code` is its primary result code."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def load(path: str) -> ctypes.CDLL:
    """Load a library, and declare the types of its functions."""
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class Connection:
    """An open database, which runs one statement at a time."""

    def __init__(self, database: str, library: ctypes.CDLL) -> None:
        self._library, self._db = library, _HANDLE()
        if code := library.sqlite3_open(database.encode(), ctypes.byref(self._db)):
            raise self._error(code)

    def run(self, sql: str, most_rows: int) -> list[tuple[Any, ...]]:
        """Run a statement, and return its rows. It is abandoned after `most_rows`."""
        library, text, statement, tail = self._library, sql.encode(), _HANDLE(), _HANDLE()
        if code := library.sqlite3_prepare_v2(self._db, text, -1, *map(ctypes.byref, (statement, tail))):
            raise self._error(code)
        rows: list[tuple[Any, ...]] = []
        if not statement:  # It was only a comment.
            return rows
        try:
            while len(rows) < most_rows and (code := library.sqlite3_step(statement)) != _DONE:
                if code != _ROW:
                    raise self._error(code)
                columns = range(library.sqlite3_column_count(statement))
                rows.append(tuple([self._value(statement, column) for column in columns]))
        finally:
            library.sqlite3_finalize(statement)
        return rows

    def in_transaction(self) -> bool:
        return not self._library.sqlite3_get_autocommit(self._db)

    def close(self) -> None:
        db, self._db = self._db, _HANDLE()
        if db:
            self._library.sqlite3_close(db)

    def _value(self, statement: ctypes.c_void_p, column: int) -> Any:
        library = self._library
        kind = library.sqlite3_column_type(statement, column)
        if kind == _NULL:
            return None
        if kind == _INTEGER:
            return library.sqlite3_column_int64(statement, column)
        if kind == _FLOAT:
            return library.sqlite3_column_double(statement, column)
        read = library.sqlite3_column_text if kind == _STRING else library.sqlite3_column_blob
        address = read(statement, column)  # The API wants this call before the one for the size.
        data = ctypes.string_at(address, library.sqlite3_column_bytes(statement, column)) if address else b""
        return data.decode() if kind == _STRING else data

    def _error(self, code: int) -> StatementError:
        message = self._library.sqlite3_errmsg(self._db) if self._db else None
        return StatementError((message or b"").decode(errors="replace") or f"result code {code}", code & 0xFF)
