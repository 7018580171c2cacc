"""Puts text into the form in which findings are searched."""

from unicodedata import normalize


def folded(text: str) -> str:
    """Return a text without its letter case.

    It is done here because Postgres folds case by its locale, which may know only ASCII.
    """
    return normalize("NFKC", text).casefold()


def search_words(*texts: str) -> list[str]:
    """Return the distinct words of some texts, without their letter case."""
    return sorted(set(folded(" ".join(texts)).split()))
