"""The words in which evidence is graded. The two scales are kept apart, and only then combined."""

from enum import StrEnum


class Evidence(StrEnum):
    """Whether a test tells base from head."""

    WITNESSED = "WITNESSED"
    NOT_WITNESSED = "NOT_WITNESSED"
    UNPROVEN = "UNPROVEN"


class Alignment(StrEnum):
    """What a judge that the author did not write says of head."""

    ALIGNED = "ALIGNED"
    CONTRADICTED = "CONTRADICTED"
    UNVERIFIED = "UNVERIFIED"


class ClaimStatus(StrEnum):
    """From worst to best."""

    CONTRADICTED = "CONTRADICTED"
    UNPROVEN = "UNPROVEN"
    WITNESSED = "WITNESSED (submitted judge)"
    PROVEN = "PROVEN"

    def reaches(self, other: "ClaimStatus") -> bool:
        order = list(ClaimStatus)
        return order.index(self) >= order.index(other)


def status_of(evidence: Evidence, alignment: Alignment) -> ClaimStatus:
    if alignment is Alignment.CONTRADICTED:
        return ClaimStatus.CONTRADICTED
    if evidence is not Evidence.WITNESSED:
        return ClaimStatus.UNPROVEN
    return ClaimStatus.PROVEN if alignment is Alignment.ALIGNED else ClaimStatus.WITNESSED


def status_named(word: str) -> ClaimStatus | None:
    """By its full or its short name, in any letter case."""
    word = word.strip().upper()
    return next((status for status in ClaimStatus if word in (status.name, status.upper())), None)
