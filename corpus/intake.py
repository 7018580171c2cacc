"""Files a witness under its variant and finding, making either if it is new."""

from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ..engine.compare.severity import severity_of
from ..engine.model.bundle import Bundle, Fingerprint, encode_bundle, short_hash
from ..engine.model.observation import Verdict
from .causes import explaining_finding
from .contracts import store_contract
from .findings import (
    add_finding,
    lock_findings,
    note_history,
    preference,
    readable_bundle,
    variant_of_witness,
)
from .histories import history_of
from .summary import summarize
from .tables import Action, Finding, FindingState, Identity, Variant, Witness
from .versions import is_later, record_verdict, record_votes


class IntakeResult(NamedTuple):
    """The finding and the variant that a witness was filed under, and whether each is new."""

    finding: Finding
    variant: Variant
    new_finding: bool
    new_variant: bool


def file_witness(
    session: Session, bundle: Bundle, *, sightings: int = 1, run_id: int | None = None
) -> IntakeResult:
    """File a witness outside a run's search. It changes the state of no known finding."""
    filed = file_sighting(session, bundle, bundle.target.version, sightings=sightings, run_id=run_id)
    if not filed.new_variant:
        keep_outside_run(session, filed.variant, bundle)
    elif filed.finding.state is FindingState.FIXED:
        filed.variant.pending = True  # The next run tells a regression from a new bug.
    if not filed.variant.pending:
        note_seen(filed.finding, run_id)
    summarize(session, filed.finding)
    return filed


def note_seen(finding: Finding, run_id: int | None) -> None:
    finding.last_seen_at, finding.last_run_id = func.now(), run_id or finding.last_run_id


def _explains(session: Session, variant: Variant, bundle: Bundle, version: str) -> bool:
    """Say whether a witness with a variant's fingerprint is of that variant.

    It is not if it fails on a version on which the variant's own trace passes.
    """
    if history_of([variant]).get(version) is not Verdict.NO_WITNESS:
        return True
    held = readable_bundle(session, variant.witness_id)
    return held is None or held.trace == bundle.trace


def known_variant(session: Session, bundle: Bundle, version: str) -> Variant | None:
    """Return the variant that has this very witness, or else one with its fingerprint that explains it."""
    if owner := variant_of_witness(session, bundle.id):
        return owner
    identity, variant = bundle.fingerprint.identity, bundle.fingerprint.variant
    first = (Variant.identity == identity) & (Variant.id == variant)
    renamed = (Variant.new_identity == identity) & (Variant.new_id == variant)
    # Of several, one that still fails explains the witness without a regression.
    order = (Variant.state == FindingState.FIXED, Variant.first_seen_at, Variant.identity, Variant.id)
    alike = session.scalars(select(Variant).where(first | renamed).order_by(*order)).all()
    return next((each for each in alike if _explains(session, each, bundle, version)), None)


def finding_id_for(session: Session, bundle: Bundle, run_id: int | None) -> str:
    """Return the id of the finding that a new variant belongs in. If no finding has it, one is made."""
    if identity := session.get(Identity, bundle.fingerprint.identity):
        return identity.finding_id
    fingerprint = bundle.fingerprint
    return (
        explaining_finding(session, bundle.target.engine, fingerprint.cause, run_id) or fingerprint.identity
    )


def file_sighting(
    session: Session, bundle: Bundle, version: str, *, sightings: int = 1, run_id: int | None = None
) -> IntakeResult:
    """Count a witness for its variant, or add the variant. The caller summarizes the finding.

    `version` is the run's name for the target's version, such as the commit that it pinned.
    """
    lock_findings(session, bundle.target.engine)
    if variant := known_variant(session, bundle, version):
        filed = IntakeResult(session.get_one(Finding, variant.finding_id), variant, False, False)
    else:
        identity, name = bundle.fingerprint.identity, bundle.fingerprint.variant
        key = (identity, short_hash([name, bundle.id]) if session.get(Variant, (identity, name)) else name)
        filed = add_variant(session, bundle, version, finding_id_for(session, bundle, run_id), key, run_id)
    filed.variant.sightings += sightings
    filed.finding.sightings += sightings
    return filed


def add_variant(
    session: Session,
    bundle: Bundle,
    version: str,
    finding_id: str,
    key: tuple[str, str],
    run_id: int | None = None,
) -> IntakeResult:
    """Add a variant, whose identity and id are `key`, to a finding that is made if it does not exist."""
    known = session.get(Finding, finding_id)
    finding = known or _add_first_seen(session, finding_id, bundle, version, run_id)
    if finding.merged_into:
        finding = session.get_one(Finding, finding.merged_into)
    variant = Variant(identity=key[0], id=key[1], finding_id=finding.id, first_run_id=run_id, titles=[])
    variant.state, variant.failing_version = FindingState.OPEN, version
    keep_witness(session, variant, bundle, version)
    session.add(variant)
    session.flush()
    return IntakeResult(finding, variant, known is None, True)


def _add_first_seen(
    session: Session, finding_id: str, bundle: Bundle, version: str, run_id: int | None
) -> Finding:
    finding = add_finding(session, bundle, version, id=finding_id, first_run_id=run_id)
    note_history(session, finding, Action.FOUND, f"first seen on {bundle.target.label}", run_id=run_id)
    record_votes(session, finding.id, bundle.votes)
    return finding


def keep_witness(
    session: Session, variant: Variant, bundle: Bundle, version: str, *, replayed: bool = False
) -> None:
    """Record that a variant fails on a version, and keep the better of this witness and the one it had there.

    A witness that was `replayed` is kept in any case, since it has the latest answers.
    """
    result = record_verdict(variant, version, Verdict.WITNESSED)
    held = readable_bundle(session, result.witness_id) if result.witness_id else None
    if held is None or replayed or _is_better(bundle, held):
        if bundle != held:
            _store(session, variant, bundle, replayed=replayed)
        held, result.witness_id = bundle, bundle.id
    if version == variant.failing_version:
        _adopt(session, variant, held)


def keep_outside_run(session: Session, variant: Variant, bundle: Bundle, *, replayed: bool = False) -> None:
    """Keep a witness of a known variant where only their numbers give versions an order."""
    version = bundle.target.version
    if not variant.is_fixed and is_later(version, variant.failing_version):
        variant.failing_version = version
    keep_witness(session, variant, bundle, version, replayed=replayed)


def _is_better(bundle: Bundle, held: Bundle) -> bool:
    if bundle.id == held.id and bundle.fingerprint != held.fingerprint:
        return bundle.fingerprint.recipe > held.fingerprint.recipe
    return preference(bundle) < preference(held)


def rename(session: Session, variant: Variant, fingerprint: Fingerprint) -> None:
    """Give a variant's witness the fingerprint of a later recipe. It stays in its finding, with its trace."""
    held = readable_bundle(session, variant.witness_id)
    if held and held.fingerprint.recipe < fingerprint.recipe:
        bundle = replace(held, fingerprint=fingerprint)
        _store(session, variant, bundle)
        _adopt(session, variant, bundle)


def _adopt(session: Session, variant: Variant, bundle: Bundle) -> None:
    """Make a stored bundle the variant's witness, and let its identity lead to the variant's finding."""
    fingerprint = bundle.fingerprint
    name = (fingerprint.identity, fingerprint.variant)
    newly_named = fingerprint.identity not in (variant.identity, variant.new_identity)
    variant.witness_id, variant.title = bundle.id, fingerprint.title
    variant.kind, variant.contract = bundle.mismatch.kind, bundle.contract.name
    variant.severity, variant.titles = severity_of(bundle), sorted({*variant.titles, fingerprint.title})
    variant.new_identity, variant.new_id = ("", "") if name == (variant.identity, variant.id) else name
    identity = session.get(Identity, fingerprint.identity)
    if identity is None:
        cause = fingerprint.cause if fingerprint.cause.symptom else None
        session.add(
            Identity(
                id=fingerprint.identity, recipe=fingerprint.recipe, cause=cause, finding_id=variant.finding_id
            )
        )
    elif newly_named and session.get_one(Finding, identity.finding_id).state is FindingState.REJECTED:
        # Where findings have come to share an identity, a rejected one must not hide the other's variants.
        identity.finding_id = variant.finding_id


def _store(session: Session, variant: Variant, bundle: Bundle, *, replayed: bool = False) -> None:
    """Store a witness. An id covers only the minimized trace, so a better bundle may replace the bytes."""
    data = encode_bundle(bundle)
    statement = insert(Witness).values(
        id=bundle.id,
        identity=variant.identity,
        variant=variant.id,
        engine=bundle.target.engine,
        version=bundle.target.version,
        contract=bundle.contract.name,
        contract_digest=store_contract(session, bundle.contract),
        operations=len(bundle.trace.operations),
        bundle=data,
        replayed=replayed,
    )
    session.execute(statement.on_conflict_do_update(index_elements=[Witness.id], set_={"bundle": data}))
