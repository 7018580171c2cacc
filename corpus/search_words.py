"""Puts text into the form in which findings are searched."""

from unicodedata import normalize


def search_words(*texts: str) -> list[str]:
    """Return the distinct words of some texts, without their letter case.

    It is done here because Postgres folds case by its locale, which may know only ASCII.
    """
    return sorted(set(normalize("NFKC", " ".join(texts)).casefold().split()))
