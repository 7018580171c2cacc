"""Looks up findings, their variants and their witnesses, and writes a finding's history."""

import logging
import re
from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from ..engine.compare.severity import severity_of
from ..engine.errors import InputError
from ..engine.loading.bundle_file import decode_bundle
from ..engine.model.bundle import Bundle
from ..engine.search.report import witness_key
from .database import lock, open_farm
from .tables import Action, Event, Finding, FindingState, Identity, Variant, Witness

log = logging.getLogger(__name__)


def find(session: Session, name: str) -> Finding:
    """Return the finding with this id, identity or witness, or with these first four or more digits.

    Merges are followed.
    """
    name = name.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{4,12}", name):
        raise InputError(f'"{name[:40]}" is not a finding\'s id, which is 12 hex digits.')
    ids = session.scalars(select(Finding.id).where(Finding.id.startswith(name)).limit(5)).all()
    ids = ids or session.scalars(select(Identity.finding_id).where(Identity.id == name)).all()
    if not ids and (variant := variant_of_witness(session, name)):
        ids = [variant.finding_id]
    if not ids:
        raise InputError(f"no finding {name}. See counterfarm findings list.")
    if len(ids) > 1:
        raise InputError(f"{name} could be {' or '.join(ids)}. Give more digits.")
    finding = session.get_one(Finding, ids[0])
    return session.get_one(Finding, finding.merged_into) if finding.merged_into else finding


def lock_findings(session: Session, engine: str) -> None:
    """Lock an engine's findings. Whoever changes them does this first, so that no two writers deadlock."""
    lock(session, f"findings of {engine}")


def witness_bundle(session: Session, witness_id: str) -> Bundle:
    data = session.execute(select(Witness.bundle).where(Witness.id == witness_id)).scalar_one()
    return decode_bundle(data, f"witness {witness_id}")


def readable_bundle(session: Session, witness_id: str) -> Bundle | None:
    """Return a stored witness, or None if it is damaged, which must not hold up a run."""
    try:
        return witness_bundle(session, witness_id)
    except InputError as error:
        log.warning("%s", error)
        return None


def best_bundle(name: str) -> Bundle:
    """Return the running farm's witness with this id, or else the shown witness of this finding."""
    with open_farm() as session:
        return witness_bundle(session, name if session.get(Witness, name) else find(session, name).witness_id)


def preference(bundle: Bundle) -> tuple[object, ...]:
    """Return the sort key of witnesses to show: the gravest first, and of those the simplest."""
    return (severity_of(bundle).rank, *witness_key(bundle))


def best_of(session: Session, witness_ids: Iterable[str]) -> Bundle | None:
    """Return the best of some stored witnesses, or None if none can be read."""
    bundles = (readable_bundle(session, name) for name in witness_ids)
    return min(filter(None, bundles), key=preference, default=None)


def variants_of(session: Session, finding: Finding) -> list[Variant]:
    """Return a finding's variants, the oldest first."""
    query = select(Variant).where(Variant.finding_id == finding.id).options(selectinload(Variant.results))
    return list(session.scalars(query.order_by(Variant.first_seen_at, Variant.id)))


def variant_by_key(session: Session, key: str) -> Variant:
    """Return the variant with this `Variant.key`."""
    return session.get_one(Variant, tuple(key.split("/")))


def variant_of_witness(session: Session, witness_id: str) -> Variant | None:
    witness = session.get(Witness, witness_id)
    return witness and session.get(Variant, (witness.identity, witness.variant))


def earlier_ids(session: Session, finding: Finding) -> list[str]:
    """Return a finding's id, and those of the findings that it was split from."""
    ids = [finding.id]
    while finding.split_from and finding.split_from not in ids:
        finding = session.get_one(Finding, finding.split_from)
        ids.append(finding.id)
    return ids


def whole_history(session: Session, finding: Finding) -> list[Event]:
    """Return a finding's history, with that of the findings that were merged into it."""
    merged = list(session.scalars(select(Finding.id).where(Finding.merged_into == finding.id)))
    theirs = Event.finding_id.in_(merged) & (Event.action != Action.MERGED)
    return list(
        session.scalars(select(Event).where((Event.finding_id == finding.id) | theirs).order_by(Event.id))
    )


def set_best_witness(finding: Finding, bundle: Bundle) -> None:
    """Make `bundle` the witness that stands for the finding."""
    finding.witness_id = bundle.id
    finding.target = bundle.target.spec
    finding.title = bundle.fingerprint.title
    finding.kind = bundle.mismatch.kind
    finding.contract = bundle.contract.name
    finding.operations = len(bundle.trace.operations)
    finding.original_operations = len(bundle.original.operations)


def add_finding(session: Session, bundle: Bundle, version: str, **columns: object) -> Finding:
    """Add an open finding whose best witness is `bundle`, and which first failed on `version`."""
    finding = Finding(first_version=version, failing_version=version, **columns)
    finding.engine, finding.state = bundle.target.engine, FindingState.OPEN
    set_best_witness(finding, bundle)
    session.add(finding)
    session.flush()
    return finding


def note_history(
    session: Session,
    finding: Finding,
    action: Action,
    note: str,
    *,
    author: str = "",
    run_id: int | None = None,
) -> Event:
    """Add a line to the finding's history, with the state that it has now."""
    event = Event(
        finding_id=finding.id, action=action, state=finding.state, note=note, author=author, run_id=run_id
    )
    session.add(event)
    return event
