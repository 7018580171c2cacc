"""Reads SQL as people paste it from a bug report: with prompts, output, fences and comments."""

import re
from collections.abc import Iterator

from ..contract import Contract
from ..errors import InputError
from ..trace import Trace
from ..tree import Node
from .statements import traits
from .tokens import TOKEN

# Far above any bug report, and small enough to read in a second or two.
MAX_SCRIPT_BYTES = 1024 * 1024
MAX_STATEMENTS = 10_000

SCRIPT_CONTRACT = Contract(
    name="script",
    language="script",
    invariant="Each statement gives the same rows, or the same class of error, on both systems.",
    assumptions=(
        "The script means the same in both systems' dialects: it runs byte for byte.",
        "Rows are compared in order only where the outermost query has ORDER BY.",
        "If the script ends in a write, the tables that it created are compared too.",
    ),
)

_FENCE = re.compile(r"\s*(```|~~~)[\w+-]*\s*")
_PROMPT = re.compile(
    r"\s*(?:(?:sqlite3?|turso|limbo|duckdb)>|\w+=[*!]?[#>](?=\s|$)|(?:memory )?D(?= \.?[A-Za-z]{3})) ?"
)
_CONTINUATION = re.compile(r"""\s*(?:(?:\(x\d+|["'])?\.\.\.>|\w+[-('"$][*!]?[#>](?=\s|$)|[·‣]) ?""")
_SHELL_COMMAND = re.compile(r"(?:\.[A-Za-z]|\\)[^\n]*")


def _unfenced(lines: list[str]) -> list[str]:
    """Of Markdown, only the code. What is dropped leaves blank lines, so that errors name the right one."""
    if not any(map(_FENCE.fullmatch, lines)):
        return lines
    kept, inside = [], False
    for line in lines:
        fence = bool(_FENCE.fullmatch(line))
        inside ^= fence
        kept.append(line if inside and not fence else "")
    return kept


def _typed(lines: list[str]) -> list[str]:
    """Of a shell's transcript, only what was typed."""
    if not any(map(_PROMPT.match, lines)):
        return lines
    kept, unfinished = [], False
    for line in lines:
        prompt = _PROMPT.match(line) or _CONTINUATION.match(line)
        typed = line[prompt.end() :] if prompt else line if unfinished else ""
        code = [found[0] for found in TOKEN.finditer(typed) if found.lastgroup not in ("space", "comment")]
        if code and (unfinished or not _SHELL_COMMAND.match(typed.lstrip())):
            unfinished = code[-1] != ";"
        kept.append(typed)
    return kept


def _is_pasted(text: str) -> bool:
    """Whether a prompt or a fence starts a line. One inside a string or a comment does not count."""
    for found in TOKEN.finditer(text):
        if found.lastgroup in ("string", "comment"):
            continue
        at_line_start = found.start() == 0 or text[found.start() - 1] == "\n" or "\n" in found[0]
        line_start = found.start() + found[0].rfind("\n") + 1 if found.lastgroup == "space" else found.start()
        if at_line_start and (_PROMPT.match(text, line_start) or text.startswith(("```", "~~~"), line_start)):
            return True
    return False


def _statements(text: str, name: str) -> Iterator[str]:
    position, start, end = 0, 0, 0
    words: list[str] = []
    in_body = False
    while found := TOKEN.match(text, position):
        position = found.end()
        if found.lastgroup in ("space", "comment"):
            continue
        if not words and (command := _SHELL_COMMAND.match(text, found.start())):
            position = command.end()
        elif found.lastgroup == "unclosed":
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"{name}:{line}: the quote {found[0]} that opens here is never closed.")
        elif found[0] == ";" and (not in_body or words[-2:] == [";", "END"]):
            if words:
                yield text[start:end]
            words, in_body = [], False
        else:
            start, end = start if words else found.start(), found.end()
            words.append(found[0].upper())
            # A trigger's body, or a function's in the standard's form, runs to "; END".
            opens = (words[-1] == "BEGIN" and "TRIGGER" in words[1:3]) or words[-2:] == ["BEGIN", "ATOMIC"]
            in_body = in_body or (opens and words[0] == "CREATE")
    if words:
        yield text[start:end]


def _plain_spaces(found: re.Match[str]) -> str:
    """A web page indents with no-break spaces, which an engine would read as part of a name."""
    return found[0].replace("\xa0", " ") if found.lastgroup == "space" else found[0]


def read_script(text: str, name: str) -> Trace:
    """The tables that a script opens with are its schema, and the other statements its operations."""
    if len(text) > MAX_SCRIPT_BYTES:
        raise InputError(f"{name}: the script is larger than the limit of {MAX_SCRIPT_BYTES // 1024:,} KiB.")
    if "\0" in text:
        raise InputError(f"{name}: not an SQL script: it holds a NUL. Save it as UTF-8 text.")
    text = text.removeprefix("\ufeff")
    # A file saved with CRLF or CR reads like one with LF. In any other, a CR may be the point of a string.
    if text.count("\r\n") == text.count("\n") and ("\n" in text or ";\r" in text):
        text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    if _is_pasted(text) or _FENCE.fullmatch(text.rstrip().rpartition("\n")[2]):
        text = "\n".join(_typed(_unfenced(text.split("\n"))))
    statements = [TOKEN.sub(_plain_spaces, statement) for statement in _statements(text, name)]
    if not statements:
        raise InputError(f"{name}: the file holds no SQL statement.")
    if len(statements) > MAX_STATEMENTS:
        raise InputError(f"{name}: the script has more statements than the limit of {MAX_STATEMENTS:,}.")
    tables = next((at for at, text in enumerate(statements) if not traits(text).table), len(statements) - 1)
    nodes = tuple(Node("verbatim", "", statement) for statement in statements)
    return Trace("script", "", nodes[:tables], nodes[tables:])
