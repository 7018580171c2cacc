"""What a minimized script shows, as far as its words tell."""

from itertools import pairwise

import apsw

from ..bench import Trial
from ..observation import Kind
from ..symptom import cause_in_message, plain_message
from .tokens import tokens

# Any script has these, whatever its bug.
_COMMON = frozenset(
    {"CREATE", "TABLE", "INSERT", "INTO", "VALUES", "SELECT", "FROM", "AS", "ON", "BY", "SET", "NULL", "KEY"}
)
_PUNCTUATION = frozenset("(),;.*")
MOST_IN_TITLE = 5


def _telling_words(statement: str) -> list[str]:
    """Its keywords, operators and the functions that it calls, in order."""
    words: list[str] = []
    names_follow = False
    for token, following in pairwise(tokens(statement + " ;")):
        if token.kind == "word" and token.text in apsw.keywords:
            words += [] if token.text in _COMMON else [token.text]
        elif token.kind == "word" and following.text == "(" and not names_follow:
            words.append(f"{token.text.lower()}()")
        elif token.kind == "mark" and token.text not in _PUNCTUATION:
            words.append(token.text)
        names_follow = token.text in (
            "TABLE",
            "INTO",
            "ON",
            "VIEW",
            "WITH",
            "RECURSIVE",
            "REFERENCES",
            "EXISTS",
        )
    return words


def describe_script(trial: Trial) -> tuple[object, list[str], str]:
    """The cause, the words that the script needs, and a title."""
    mismatch = trial.shown
    statements = [str(node.value) for node in reversed(trial.plan.trace.nodes)]
    words = list(dict.fromkeys(word for statement in statements for word in _telling_words(statement)))
    subject = f"A script with {', '.join(words[:MOST_IN_TITLE])}" if words else "A script"
    if mismatch.kind in (Kind.ERROR_ASYMMETRY, Kind.CRASH) and not mismatch.actual.succeeded:
        title = f"{subject} fails with: {plain_message(mismatch.actual.message)}"
        return cause_in_message(mismatch) or sorted(words), sorted(words), title
    effect = {Kind.HANG: "hangs", Kind.ERROR_ASYMMETRY: "succeeds where it should fail"}.get(mismatch.kind)
    return sorted(words), sorted(words), f"{subject} {effect or 'gives wrong rows'}"
