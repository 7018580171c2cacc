"""Checks that a shell can be read exactly. Otherwise the way it prints would pass for bugs of its engine."""

import math
import re
import subprocess
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from .sqlite_shell import SET_UP, Connection, ShellDiedError, StatementError, UnreadableError, command

SECONDS = 20  # For a check that takes milliseconds.
_LONG = "long " * 2000
_REALS = (1.0, -0.5, 0.1 + 0.2, 1 / 3, 2.0**63, 1e100 / 3, 1.7976931348623157e308, 5e-324)
# These have the most digits that a real can have, all over its range.
_REALS += tuple((2**53 - 1 - 2 * power**2) * 2.0**power for power in range(-1050, 970, 23))
# SQLite 3.50's own shell prints a wrong last digit for many reals beyond these, and for none between.
_LEAST_USUAL, _MOST_USUAL = 1e-80, 1e115


class UnfitShellError(Exception):
    """The shell cannot be read exactly. The message is the reason."""


class ShellFacts(NamedTuple):
    """What the check learned of a shell that passed it."""

    engine_files: list[str]
    prints_extremes: bool  # It prints extreme reals exactly too.


def is_extreme(value: Any) -> bool:
    """Return whether a value is a real so large or so small that a shell need not print it exactly."""
    return isinstance(value, float) and (0 < abs(value) < _LEAST_USUAL or _MOST_USUAL < abs(value) < math.inf)


def _exactly(real: float) -> str:
    """Spell a real as a product of integers, since engines differ in how closely they read a decimal."""
    ratio = Fraction(real)
    twos = (ratio.numerator & -ratio.numerator).bit_length() - 1
    operator, power = ("*", twos) if twos else ("/", ratio.denominator.bit_length() - 1)
    factors = [2**62] * (power // 62) + [2 ** (power % 62)]
    return f" {operator} ".join([f"CAST({ratio.numerator >> twos} AS REAL)", *map(str, factors)])


_SAMPLES: list[tuple[str, str, list[tuple[Any, ...]]]] = [
    ("types", "SELECT NULL, 1, '1', 'NULL', '', x'', x'31'", [(None, 1, "1", "NULL", "", b"", b"1")]),
    ("integers", "SELECT 9223372036854775807, -9223372036854775807", [(2**63 - 1, 1 - 2**63)]),
    *(("reals", f"SELECT {_exactly(real)}", [(real,)]) for real in _REALS if not is_extreme(real)),
    ("infinities", "SELECT 9e999, -9e999", [(math.inf, -math.inf)]),
    ("quotes", "SELECT 'it''s, \"a\" \\n\\u0041 ', 'é中😀'", [('it\'s, "a" \\n\\u0041 ', "é中😀")]),
    (
        "newlines",
        "SELECT 'a\n\n b;\n\\', CAST(x'0d0a09011b7f' AS TEXT)",
        [("a\n\n b;\n\\", "\r\n\t\1\33\177")],
    ),
    ("long text", f"SELECT '{_LONG}'", [(_LONG,)]),
    ("blobs", "SELECT x'00', x'00ff0a27'", [(b"\0", b"\0\xff\n'")]),
    ("an empty answer", "SELECT 1 WHERE 0", []),
    (
        "text with a NUL",
        "SELECT CAST(x'610062' AS TEXT) UNION ALL SELECT CAST(x'610063' AS TEXT) ORDER BY 1 DESC",
        [("a\0c",), ("a\0b",)],
    ),
]


def _check_commands(program: str) -> None:
    """Try each dot command with the input closed, so that a shell that lacks one need not be waited for."""
    for line in (*SET_UP, ".print ready"):
        done = subprocess.run(
            command(program, ":memory:"), input=f"{line}\n".encode(), capture_output=True, timeout=SECONDS
        )
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        if complaint or done.returncode:
            reason = complaint[:200] or f"exit status {done.returncode}"
            raise UnfitShellError(f'it answers "{line}" with: {reason}')
        if line not in SET_UP and b"ready" not in done.stdout.splitlines():
            raise UnfitShellError(f'it does not answer "{line}" with that word on a line')


def _check_errors(shell: Connection) -> None:
    try:
        shell.run("SELECT * FROM missing_table", 1)
    except StatementError as error:
        if "missing_table" in str(error) and not re.search(r"\bline \d", str(error)):
            return
        raise UnfitShellError(f"it does not word an error as sqlite3 does: {str(error)[:200]}") from None
    except UnreadableError:
        pass
    except ShellDiedError:
        raise UnfitShellError("it exits at the first statement that fails") from None
    raise UnfitShellError("it does not report a failed statement on standard error")


def _check_values(shell: Connection) -> None:
    for kind, sql, expected in _SAMPLES:
        try:
            got = repr(shell.run(sql, len(expected) + 1))
        except (StatementError, UnreadableError, UnicodeError) as error:
            got = f"the error: {error}"
        if got != repr(expected):
            raise UnfitShellError(f"it fails on {kind}: for {expected!r:.100} it gives {got:.200}")


def _prints_extremes(shell: Connection) -> bool:
    reals = tuple(filter(is_extreme, _REALS))
    try:
        return shell.run(f"SELECT {', '.join(map(_exactly, reals))}", 2) == [reals]
    except (StatementError, UnreadableError):
        return False


def _engine_files(process: int) -> list[str]:
    """Return the program that a process runs and its libraries that hold an engine, where Linux says so."""
    folder = Path("/proc", str(process))
    if not folder.exists():
        return []
    mapped = set(re.findall(r" r-xp [^/\n]*(/.*)", (folder / "maps").read_text(errors="replace")))
    libraries = (it for it in mapped if Path(it).is_file() and b"sqlite3_step" in Path(it).read_bytes())
    return [str((folder / "exe").resolve()), *libraries]


def check_shell(program: str) -> ShellFacts:
    """Raise UnfitShellError unless the shell can be read exactly."""
    try:
        _check_commands(program)
        with closing(Connection(":memory:", program, SECONDS)) as shell:
            _check_errors(shell)
            _check_values(shell)
            return ShellFacts(_engine_files(shell.process.pid), _prints_extremes(shell))
    except (TimeoutError, subprocess.TimeoutExpired):
        reason = f"it gave no answer in {SECONDS} seconds. It must flush its output after each line of input"
        raise UnfitShellError(reason) from None
    except ShellDiedError as death:
        raise UnfitShellError(f"it ended with status {death.args[0]} on a plain SELECT") from None
    except OSError as error:
        raise UnfitShellError(f"it does not run: {error.strerror}") from None
