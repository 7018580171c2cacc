"""Moves variants to another finding, for a person's split and for the farm's own."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from ..engine.model.bundle import short_hash
from .findings import note_history, variants_of
from .origins import inherit_origin
from .tables import Action, Finding, FindingState, Identity, Variant
from .versions import in_order

# A part starts with these columns of its source, until it is summarized.
_COPIED = ("engine", "target", "title", "kind", "contract", "witness_id", "operations", "original_operations")


def identities_of(variants: Iterable[Variant]) -> set[str]:
    """Return the identities that the variants were filed under, and those that they have now."""
    return {name for variant in variants for name in (variant.identity, variant.new_identity) if name}


def has_identity(identities: set[str]) -> ColumnElement[bool]:
    return Variant.identity.in_(identities) | Variant.new_identity.in_(identities)


def finding_for(session: Session, source: Finding, variants: Sequence[Variant]) -> Finding:
    """Add an empty finding for variants that are to leave `source`. It is as old as the oldest of them."""
    first = min(variants, key=lambda variant: (variant.first_seen_at, variant.id))
    new_id = short_hash([source.id, first.identity, first.id])
    while session.get(Finding, new_id):
        new_id = short_hash(new_id)
    found_on = min(in_order(first.results.values()), key=lambda result: result.checked_at, default=None)
    part = Finding(
        id=new_id,
        state=FindingState.OPEN,
        first_version=found_on.version if found_on else first.failing_version,
        failing_version=first.failing_version,
        imported=source.imported and first.first_run_id is None and not first.pending,
        first_run_id=first.first_run_id,
        first_seen_at=first.first_seen_at,
        last_run_id=source.last_run_id,
        last_seen_at=source.last_seen_at,
        **{name: getattr(source, name) for name in _COPIED},
    )
    session.add(part)
    session.flush()
    inherit_origin(session, source, part)
    return part


def move_variants(session: Session, source: Finding, moved: Sequence[Variant], home: Finding) -> None:
    """Move variants, and the identities that no staying variant has. The caller summarizes both findings."""
    for variant in moved:
        variant.finding_id = home.id
    leaving = identities_of(moved) - identities_of(variants_of(session, source))
    led_here = Identity.id.in_(leaving) & (Identity.finding_id == source.id)
    session.execute(update(Identity).where(led_here).values(finding_id=home.id))


def note_split(
    session: Session,
    source: Finding,
    moved: Sequence[Variant],
    part: Finding,
    why: str = "",
    *,
    author: str = "",
    run_id: int | None = None,
) -> None:
    """Write a split into the histories of both findings."""
    listed = ", ".join(variant.id for variant in moved)
    for finding, note in ((source, f"moved to {part.id}"), (part, f"split from {source.id}")):
        note = f"{listed} {note}: {why}" if why else f"{listed} {note}"
        note_history(session, finding, Action.SPLIT, note, author=author, run_id=run_id)
