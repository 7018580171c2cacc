"""Adds the leases that work on known findings, and chooses the witnesses that each of them gets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from ...corpus.findings import find, readable_bundle, variants_of
from ...corpus.histories import tested_versions, versions_to_compare, was_tried
from ...corpus.tables import (
    FOLLOW_UPS,
    NOT_MERGED,
    Finding,
    Lease,
    LeaseKind,
    LeaseState,
    Priority,
    RunTarget,
    Variant,
)
from ...engine.model.bundle import Bundle
from .jobs import FAILS_OTHERWISE

# Each replay starts a fresh child, so this many take a few seconds.
FINDINGS_PER_LEASE = 10


def add_leases(
    session: Session, target: RunTarget, kind: LeaseKind, findings: Sequence[str], version: str = ""
) -> None:
    priority = Priority.LOW if kind in FOLLOW_UPS else Priority.NORMAL
    for start in range(0, len(findings), FINDINGS_PER_LEASE):
        some = list(findings[start : start + FINDINGS_PER_LEASE])
        session.add(Lease(kind=kind, priority=priority, target_id=target.id, findings=some, version=version))


def _known(session: Session, target: RunTarget) -> Iterable[Finding]:
    """Return the engine's findings, with their variants and results."""
    loaded = (selectinload(Finding.versions), selectinload(Finding.variants).selectinload(Variant.results))
    query = select(Finding).where(Finding.engine == target.engine, NOT_MERGED).order_by(Finding.id)
    return session.scalars(query.options(*loaded)).all()


def add_replays(session: Session, target: RunTarget) -> None:
    known = select(Finding.id).where(Finding.engine == target.engine, NOT_MERGED).order_by(Finding.id)
    add_leases(session, target, LeaseKind.REPLAY, session.scalars(known).all())


def _fails_no_longer(target: RunTarget, variant: Variant) -> bool:
    result = variant.results.get(target.version)
    return variant.key in target.passed or (result is not None and result.note == FAILS_OTHERWISE)


def add_reshrinks(session: Session, target: RunTarget) -> None:
    """Add the leases that shrink again. They follow all replays, which may give known bugs new identities."""
    known = _known(session, target)
    changed = [each.id for each in known if any(_fails_no_longer(target, it) for it in each.variants)]
    add_leases(session, target, LeaseKind.RESHRINK, changed)


def base_problem(session: Session, target: RunTarget) -> str:
    """Return why the target's base cannot be run, or "". One that has failed waits for the next run."""
    if target.base is None:
        return "there is none"
    failed = select(Lease.reason).filter_by(
        target_id=target.id, state=LeaseState.FAILED, version=target.base.version
    )
    return target.base.problem or session.scalar(failed.limit(1)) or ""


def versions_at_hand(session: Session, target: RunTarget) -> list[str]:
    """Return the versions on which any variant is compared: the base, and the releases tested last."""
    tested = tested_versions(session, target.engine) if target.has_releases else []
    return [*tested, target.base.version] if target.base and not base_problem(session, target) else tested


def other_versions(finding: Finding, target: RunTarget, at_hand: Sequence[str]) -> set[str]:
    """Return the versions, besides the target's, on which the finding's variants are compared."""
    versions = versions_to_compare(finding, at_hand) if target.has_releases else set(at_hand)
    return versions - {target.version}


def add_histories(session: Session, target: RunTarget) -> bool:
    """Add the leases that try each variant on the versions that it lacks, and say whether there are any."""
    at_hand, lacking = versions_at_hand(session, target), defaultdict(list)
    if not at_hand:
        return False
    for finding in _known(session, target):
        for version in other_versions(finding, target, at_hand):
            if not all(was_tried(variant, version) for variant in finding.variants):
                lacking[version].append(finding.id)
    for version, findings in sorted(lacking.items()):
        add_leases(session, target, LeaseKind.HISTORY, findings, version)
    return bool(lacking)


def add_follow_ups(session: Session, target: RunTarget, new: Sequence[str]) -> None:
    """Add the leases that vote on and bisect new findings, as far as the campaign wants them."""
    bisect = target.run.plan.bisect and target.has_releases
    if target.run.plan.votes or bisect:
        add_leases(session, target, LeaseKind.VOTES, new)
    for name in new if bisect else ():
        add_leases(session, target, LeaseKind.BISECT, [name])


def _wants(lease: Lease, target: RunTarget, finding: Finding, variant: Variant) -> bool:
    match lease.kind:
        case LeaseKind.REPLAY:
            return True
        case LeaseKind.RESHRINK:
            return _fails_no_longer(target, variant)
        case LeaseKind.HISTORY:
            return not was_tried(variant, lease.version)
        case _:
            return variant.witness_id == finding.witness_id


def witnesses_for(session: Session, lease: Lease, target: RunTarget) -> dict[str, Bundle]:
    """Return a lease's witnesses by their variants' keys. One recorded on the very version is preferred."""
    witnesses = {}
    for finding in (find(session, name) for name in lease.findings):
        for variant in variants_of(session, finding):
            result = variant.results.get(lease.version or target.version)
            name = (result and result.witness_id) or variant.witness_id
            if _wants(lease, target, finding, variant) and (bundle := readable_bundle(session, name)):
                witnesses[variant.key] = bundle
    return witnesses
