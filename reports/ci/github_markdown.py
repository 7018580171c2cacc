"""Pieces of GitHub's Markdown in which any text stays text."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from .github import inert, one_line

# An underscore inside a word is no emphasis, so NOT_WITNESSED stays readable in the source too.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An empty comment after these keeps `@name` from notifying anyone, and `#12` from linking to an issue.
_REFERENCE = re.compile(r"@|(#|\bGH-)(?=\d)", re.IGNORECASE)


def text(words: str) -> str:
    """Return words on one line, with all markup escaped."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(words)).translate(_ENTITIES)
    return _REFERENCE.sub(r"\g<0><!---->", escaped)


def _ticks(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])


def code(words: str) -> str:
    """Return words as inline code that is safe in a table too."""
    words = one_line(words)
    # Inside a code span a bar is spelled one way in a table and another outside it.
    return f"<code>{text(words)}</code>" if re.search(r"[`|<]", words) else f"`{words}`" if words else ""


def link(label: str, url: str) -> str:
    """Return a link to a web address. Any other address is shown as code."""
    if not url.lower().startswith(("http://", "https://")):
        return f"{text(label)}: {code(url)}"
    return f"[{text(label)}]({quote(url, safe=':/?#@&=+,;%', errors='replace')})"


def fenced(lines: str, language: str = "text") -> str:
    """Return a code block that its content cannot close."""
    fence = _ticks(lines, 3)
    return f"{fence}{language}\n{inert(lines)}\n{fence}"


def folded(summary: str, body: str) -> str:
    """Return a section that opens on a click. Both arguments are Markdown already."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table. The cells are Markdown already: make them with `text`, `code` and `link`."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
