"""Says whether a finding was introduced: whether it passes on the base of the run that found it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import select
from sqlalchemy.orm import Session

from ..engine.model.observation import Verdict
from .histories import history_of
from .tables import Culprit, Finding, Origin, OriginStage, Variant

# The condition that a finding was introduced, for any query of findings.
INTRODUCED = Finding.id.in_(select(Origin.finding_id).where(Origin.verdict == Verdict.NO_WITNESS))


class OriginState(StrEnum):
    """What the base says of a finding."""

    INTRODUCED = "introduced"
    ALSO_IN = "also_in"
    COMPARING = "comparing"
    UNKNOWN = "unknown"


class FindingOrigin(Struct):
    """A finding's comparison with the base of the run that found it."""

    state: OriginState
    base: str
    version: Annotated[str, Meta(description="The version on which it was found.")]
    culprit: Annotated[Culprit | None, Meta(description="Null unless a bisection by commit has ended.")]
    text: Annotated[str, Meta(description="All of this in a sentence.")]


def derive_origin(session: Session, finding: Finding, variants: Iterable[Variant]) -> None:
    """Set a finding's verdict on its base. It passes there if some variant does, and none fails."""
    if origin := session.get(Origin, finding.id):
        verdicts = {history_of([variant]).get(origin.base) for variant in variants}
        decisive = (each for each in (Verdict.WITNESSED, Verdict.NO_WITNESS) if each in verdicts)
        origin.verdict = next(decisive, Verdict.INCONCLUSIVE)


def proving_origin(session: Session, finding: Finding, variants: Sequence[Variant]) -> Sequence[Variant]:
    """Return those variants that bear out the claim that a finding was introduced, or else all of them."""
    origin = session.get(Origin, finding.id)
    if origin is None or origin.verdict is not Verdict.NO_WITNESS:
        return variants
    return [it for it in variants if history_of([it]).get(origin.base) is Verdict.NO_WITNESS] or variants


def inherit_origin(session: Session, source: Finding, part: Finding) -> None:
    """Give a part that is split off its source's base, if one run found both. It was not bisected itself."""
    origin = session.get(Origin, source.id)
    if origin and (part.first_run_id, part.first_version) == (source.first_run_id, origin.version):
        same = {name: getattr(origin, name) for name in ("target_id", "version", "base", "note", "stage")}
        session.add(Origin(finding_id=part.id, **same))


def show_culprit(culprit: Culprit) -> str:
    """Name the commit that broke a witness, or the range of commits that it is in."""
    named = f'{culprit.commit[:12]} "{culprit.subject}"'
    if not culprit.unjudged:
        return f"commit {named}"
    return f"one of the {culprit.unjudged + 1} commits after {culprit.before[:12]}, up to {named}"


def described(origin: Origin) -> FindingOrigin:
    culprit = None
    if origin.verdict is Verdict.NO_WITNESS:
        state, culprit = OriginState.INTRODUCED, origin.culprit
        text = f"Introduced since {origin.base}: it passes there, and fails on {origin.version}."
        if culprit:
            text = f"Introduced by {show_culprit(culprit)}: it passes on {culprit.before[:12]}."
            text += " The commits between them could not be built or judged." if culprit.unjudged else ""
    elif origin.verdict is Verdict.WITNESSED:
        state, text = OriginState.ALSO_IN, f"Also in {origin.base}."
    elif origin.stage is OriginStage.COMPARING:
        state, text = OriginState.COMPARING, f"It is being tried on the base, {origin.base}."
    else:
        why = f": {origin.note.rstrip('.')}" if origin.note else ""
        state, text = OriginState.UNKNOWN, f"The base, {origin.base}, gave no verdict{why}."
    return FindingOrigin(state, origin.base, origin.version, culprit, text)


def origin_of(session: Session, finding: Finding) -> FindingOrigin | None:
    """Return what the base says of a finding, or None if the run that found it had no base."""
    origin = session.get(Origin, finding.id)
    return described(origin) if origin else None
