"""The formats in which a witness can be exported."""

from collections.abc import Callable

from msgspec import Struct

from ...engine.errors import InputError, did_you_mean
from ...engine.model.bundle import Bundle
from ...hunting.known import FindingRecord
from .markdown import write_markdown
from .python.pytest_file import write_pytest
from .sql import write_sql
from .sqllogictest import write_sqllogictest
from .vitest import write_vitest
from .witness_text import InexpressibleError


class Format(Struct, frozen=True):
    """An export format. `write` raises InexpressibleError for a witness that it cannot express."""

    name: str
    label: str
    file_pattern: str  # What the format's own tools look for.
    write: Callable[[Bundle], str]
    media_type: str = "text/plain"

    def file_name(self, bundle: Bundle) -> str:
        return self.file_pattern.format(bundle.id)


MARKDOWN = Format("markdown", "Markdown", "{}.md", write_markdown, "text/markdown")
FORMATS = {
    format.name: format
    for format in (
        Format("pytest", "pytest", "test_{}.py", write_pytest),
        Format("vitest", "Vitest", "{}.test.js", write_vitest),
        Format("sql", "SQL", "{}.sql", write_sql),
        Format("sqllogictest", "sqllogictest", "{}.test", write_sqllogictest),
        MARKDOWN,
    )
}


def format_named(name: str) -> Format:
    if name.lower() not in FORMATS:
        cure = did_you_mean(name, FORMATS) or f" Choose from {', '.join(FORMATS)}."
        raise InputError(f'unknown format "{name}".{cure}')
    return FORMATS[name.lower()]


def _expresses(format: Format, bundle: Bundle) -> bool:
    try:
        format.write(bundle)
    except InexpressibleError:
        return False
    return True


def export_bundle(bundle: Bundle, format: str, finding: FindingRecord | None = None) -> str:
    """Return a witness in a format, or raise InputError with the reason and the formats that would do.

    A report also describes `finding`, the finding that the witness belongs to.
    """
    chosen = format_named(format)
    try:
        return write_markdown(bundle, finding) if chosen is MARKDOWN else chosen.write(bundle)
    except InexpressibleError as error:
        others = " or ".join(other.name for other in FORMATS.values() if _expresses(other, bundle))
        cure = f" Use {others}." if others else ""
        reason = f"{chosen.name} cannot express witness {bundle.id}: {error}.{cure}"
        raise InexpressibleError(reason) from error
