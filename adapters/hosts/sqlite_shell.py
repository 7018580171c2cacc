"""A connection to a command-line shell that behaves like `sqlite3`.

Exported tests hold a copy of this file, so it imports only from the standard library.
"""

import contextlib
import itertools
import os
import pathlib
import re
import select
import subprocess
import time
import uuid
from collections.abc import Iterator
from typing import Any

SET_UP = (".mode quote", ".headers off")
MOST_PRINTED_BYTES = 8 * 1024 * 1024

# A value as `.mode quote` prints it, and the mark after it.
_CELL = re.compile(
    rb"(?:(?P<null>NULL)|(?P<integer>-?\d+)|(?P<real>-?(?:\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|Inf))"
    rb"|[xX]'(?P<blob>(?:[0-9a-fA-F]{2})*+)'|'(?P<text>(?:[^']++|'')*+)'"
    rb"|unistr\('(?P<escaped>(?:[^']++|'')*+)'\))(?P<end>[,\n])"
)
_ESCAPE = re.compile(r"\\(?:\\|u([0-9a-fA-F]{4}))")
# An error's words, without the line number before them, and the code and the excerpt that may follow.
_ERROR = re.compile(
    r"(?:(?:\w+ )?error(?::? near line \d+)?: )?(?:in prepare, |stepping, )?(?P<words>.*?)"
    r"(?: \((?P<code>\d+)\))?(?:\n  [^\n]*\n +(?:\^--- error here|error here ---\^))?\s*",
    re.IGNORECASE | re.DOTALL,
)
# Most shells print no result code, so it is told from SQLite's words for it.
_CODES = {"is locked": 6, "out of memory": 7, "readonly database": 8, "disk I/O error": 10}
_CODES |= {"image is malformed": 11, "disk is full": 13, "too big": 18, "not a database": 26}
_RAISED = re.compile(r"\bRAISE\s*\(\s*\w+\s*,\s*(?:'((?:[^']|'')*)'\s*\)|\"([^\"]*)\"\s*\))?", re.IGNORECASE)
# What can bring a NUL into text.
_MAKES_NUL = re.compile(
    r"\bx'(?:\w\w)*?00|\\u0000|\bchar\b(?!\([1-9]\d{0,4}\))"
    r"|\b(?:zeroblob|randomblob|unhex|unistr|printf|format|jsonb\w*)\b",
    re.IGNORECASE,
)
_QUERY = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:SELECT|VALUES|WITH)\b", re.IGNORECASE | re.DOTALL)


class StatementError(Exception):
    """The engine refused a statement. `code` is its primary result code."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class UnreadableError(Exception):
    """A statement ran, and what the shell printed does not give its exact answer."""


class ShellDiedError(Exception):
    """The shell ended unasked. Its arguments are its exit status, and what it last printed as errors."""


def command(program: str, database: str) -> list[str]:
    """Return the command that opens a database, without the user's start-up file if there is one."""
    settings = pathlib.Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "sqlite3/sqliterc")
    found = any(file.expanduser().exists() for file in (pathlib.Path("~/.sqliterc"), settings))
    return [program, *(["-init", os.devnull] if found else []), database]


def _value(cell: re.Match[bytes]) -> Any:
    if cell["null"]:
        return None
    if cell["integer"] or cell["real"]:
        return int(cell["integer"]) if cell["integer"] else float(cell["real"])
    if cell["blob"] is not None:
        return bytes.fromhex(cell["blob"].decode())
    text = (cell["text"] or cell["escaped"] or b"").decode().replace("''", "'")
    return _ESCAPE.sub(lambda it: chr(int(it[1], 16)) if it[1] else "\\", text) if cell["escaped"] else text


def _rows(printed: bytes) -> Iterator[tuple[Any, ...]]:
    at, row = 0, []
    while at < len(printed) or row:
        if not (cell := _CELL.match(printed, at)):
            raise UnreadableError(f"the shell printed {printed[at : at + 40]!r}, which is no SQL literal")
        at = cell.end()
        row.append(_value(cell))
        if cell["end"] == b"\n":
            yield tuple(row)
            row = []


class Connection:
    """A running shell. It gets one statement at a time, so whatever it prints belongs to that statement.

    With `seconds`, it is killed if it is still being waited for that long after it started.
    """

    def __init__(self, database: str, program: str, seconds: float | None = None) -> None:
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(
            command(program, database), stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        )
        os.set_blocking(self.process.stdin.fileno(), False)
        self._deadline = seconds and time.monotonic() + seconds
        self._marker = uuid.uuid4().hex.encode()
        self._may_hold_nul = False
        self._raised: set[str] = set()
        self._exchange("\n".join(SET_UP))

    def remember(self, sql: str) -> None:
        """Note what a statement that this database has been sent means for reading later answers."""
        self._may_hold_nul = self._may_hold_nul or bool(_MAKES_NUL.search(sql))
        self._raised.update(single.replace("''", "'") or double for single, double in _RAISED.findall(sql))

    def run(self, sql: str, most_rows: int) -> list[tuple[Any, ...]]:
        """Run a statement, and return up to `most_rows` of its rows."""
        self.remember(sql)
        rows = self._ask(sql, most_rows)
        if self._may_hold_nul and len(rows) < most_rows and any(str in map(type, row) for row in rows):
            if re.search(r"\bRETURNING\b", sql, re.IGNORECASE):
                raise UnreadableError("a shell cuts text at a NUL, and a write cannot be read twice")
            if _QUERY.match(sql):
                return self._with_whole_text(sql, rows)
        return rows

    def in_transaction(self) -> bool:
        try:
            self._ask("BEGIN", 1)
        except StatementError:
            return True
        self._ask("COMMIT", 1)
        return False

    def close(self) -> None:
        if not self.process.stdin.closed:
            status, errors = self._wait()
            if status not in (0, 1):  # It exits with 1 if any statement has failed.
                raise ShellDiedError(status, errors)

    def _with_whole_text(self, sql: str, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """A shell prints text only up to a NUL. So run the query again, for the bytes of each value."""
        width = len(rows[0])
        names = [f"c{column}" for column in range(width)]
        outputs = ", ".join([*names, *(f"hex({name})" for name in names)])
        query = f"WITH whole_text({', '.join(names)}) AS ({sql.rstrip().rstrip(';')}\n) "
        try:
            again = self._ask(f"{query}SELECT {outputs} FROM whole_text", len(rows) + 1)
            cut = [row[:width] for row in again]
            whole = [
                tuple(
                    bytes.fromhex(digits).decode() if isinstance(value, str) else value
                    for value, digits in zip(row[:width], row[width:], strict=True)
                )
                for row in again
            ]
        except (StatementError, ShellDiedError, TypeError, ValueError) as error:
            raise UnreadableError("a shell cuts text at a NUL, and its bytes could not be read") from error
        if whole == cut and len(cut) == len(rows):
            return rows
        shown = [tuple(it.partition("\0")[0] if isinstance(it, str) else it for it in row) for row in whole]
        if repr(rows) == repr(cut) == repr(shown):
            return whole
        raise UnreadableError("a shell cuts text at a NUL, and a second reading gave other rows")

    def _ask(self, sql: str, most_rows: int) -> list[tuple[Any, ...]]:
        if self.process.stdin.closed:
            raise UnreadableError("the shell was stopped at an earlier statement")
        printed, errors = self._exchange(sql + ("\n;" if "--" in sql else ";"))
        if errors.strip():
            raise self._error(errors.decode(errors="replace"))
        rows = list(itertools.islice(_rows(printed), most_rows))
        if self.process.stdin.closed and len(rows) < most_rows:
            raise UnreadableError(f"the shell printed more than {MOST_PRINTED_BYTES >> 20} MB")
        return rows

    def _error(self, printed: str) -> Exception:
        found: Any = _ERROR.fullmatch(printed)
        words = found["words"]
        if found["code"] or words in self._raised:
            return StatementError(words, int(found["code"] or 19) & 0xFF)
        if "" in self._raised:
            return UnreadableError("the shell does not say whether a trigger raised this error")
        return StatementError(words, next((code for text, code in _CODES.items() if text in words), 1))

    def _exchange(self, text: str) -> tuple[bytes, bytes]:
        """Send lines, and return what the shell prints for them as output and as errors."""
        stdin, stdout, stderr = self.process.stdin, self.process.stdout, self.process.stderr
        unsent, end = b"%s\n.print %s\n" % (text.encode(), self._marker), self._marker + b"\n"
        received = {stdout: bytearray(), stderr: bytearray()}
        while True:
            done = received[stdout].endswith(end)  # Any error was written before this, and is in its pipe.
            wait = 0 if done else self._deadline and max(0, self._deadline - time.monotonic())
            with contextlib.suppress(BrokenPipeError):
                unsent = unsent[stdin.write(unsent) or 0 :] if unsent else b""
            readable, writable, _ = select.select([stdout, stderr], [stdin] if unsent else [], [], wait)
            if done and not readable:
                return bytes(received[stdout][: -len(end)]), bytes(received[stderr])
            for pipe in readable:
                if not (data := pipe.read(1 << 16)):
                    status, errors = self._wait()
                    raise ShellDiedError(status, bytes(received[stderr]) + errors)
                received[pipe] += data
            timed_out = not (readable or writable)
            if timed_out or sum(map(len, received.values())) > MOST_PRINTED_BYTES:
                self.process.kill()
                self._wait()
                if timed_out:
                    raise TimeoutError("the shell did not answer")
                return bytes(received[stdout]), bytes(received[stderr])

    def _wait(self) -> tuple[int, bytes]:
        """End the shell's input, and return its exit status and the rest of its errors."""
        try:
            _, errors = self.process.communicate(timeout=self._deadline and self._deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise TimeoutError("the shell did not answer") from None
        return self.process.returncode, errors
