"""Says which statements a library or a shell is never sent.

Neither need have a switch for file access, so this judges by words, strings included. It refuses too much
rather than too little.
"""

import re

import apsw

_FLAGS = re.IGNORECASE | re.DOTALL
# Besides SQLite's own ways to a file, its shell has functions that write files, run SQL or start an editor.
_TOUCHES_FILES = re.compile(
    r"\b(?:attach|load_extension|fts3_tokenizer|(?:read|write)file|fsdir|zipfile|sha\d_query"
    r"|(?:temp|data)_store_directory)\b|\bvacuum\b.*\binto\b|\bvirtual\b.*\bcsv\b"
    r"""|\b(?:edit|eval)["`\]]?\s*(?:\(|/\*|--)""",
    _FLAGS,
)
_ATTACHES_MEMORY = re.compile(r"\s*ATTACH\s+(?:DATABASE\s+)?'(?::memory:)?'\s+AS\s+\w+[\s;]*", _FLAGS)
# A shell takes these lines for its own commands, and drops a carriage return at the end of a line.
_READ_BY_SHELL = re.compile(
    r"^[^\S\n]*(?:(?:/\*.*?\*/|\ufeff)\s*)*(?:[.#]|(?:go|/)[^\S\n]*(?:$|--|/\*))|\r$",
    re.IGNORECASE | re.MULTILINE,
)
_NOTHING = re.compile(r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)


def _is_several(statement: str) -> bool:
    ends = (found.end() for found in re.finditer(";", statement))
    return any(not _NOTHING.fullmatch(statement, end) and apsw.complete(statement[:end]) for end in ends)


def reason_to_withhold(statement: str, *, shell: bool) -> str:
    """Return why a statement must not be sent, or "" if it may be."""
    if _TOUCHES_FILES.search(statement) and not _ATTACHES_MEMORY.fullmatch(statement):
        return "file access is off"
    if "\0" in statement or _is_several(statement):
        return "it is not one statement"
    if shell and (_READ_BY_SHELL.search(statement) or not apsw.complete(f"{statement}\n;")):
        return "a shell would not pass it on as it is written"
    return ""
