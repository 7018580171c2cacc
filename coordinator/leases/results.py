"""Commits a worker's result: counts, coverage, witnesses and alerts, all in the one transaction."""

import logging
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ...corpus.contracts import store_contract
from ...corpus.database import now
from ...corpus.findings import find, lock_findings
from ...corpus.intake import file_witness
from ...corpus.tables import (
    Finding,
    Lease,
    LeaseKind,
    LeaseState,
    LiveSeed,
    Phase,
    Priority,
    RunTarget,
    StoredContract,
)
from ...corpus.versions import record_result, record_votes
from ...engine.compare.declared import declared_as
from ...engine.model.bundle import encode_bundle
from ...engine.model.observation import Verdict
from ...engine.search.report import BestWitness, Report, Tally
from ..alerts.outbox import make_alerts_due
from .counters import add_states, add_tallies, add_totals
from .finding_states import record_failure
from .guidance import forget_bugs, learn, remember_bugs
from .jobs import FencingToken, FollowUpResult, LeaseResult, PrepareResult, ReplayResult, SeedResult
from .ownership import close, held, locked_target

log = logging.getLogger(__name__)

# Each replay starts a fresh child, so this many take a few seconds.
FINDINGS_PER_LEASE = 10
SHORTEST_SECONDS = 0.001  # A lease's time is a divisor, so it must not be zero.


def commit(session: Session, token: FencingToken, result: LeaseResult) -> bool:
    """Store a lease's result.

    Return False and change nothing if the lease was taken back or is done already.
    """
    lease = held(session, token)
    if lease is None:
        return False
    if isinstance(result, SeedResult):
        _record_watched_seed(session, lease, result)
        return True
    assert lease.target_id is not None
    target = locked_target(session, lease.target_id)
    target.unattended_since, target.repeat_deaths = None, 0
    if lease.worker in target.refused_by:
        target.refused_by = [name for name in target.refused_by if name != lease.worker]
    match result:
        case PrepareResult() if target.phase is Phase.PREPARING:
            _record_prepared(session, target, result)
        case ReplayResult():
            _record_replay(session, target, result)
        case Report():
            _record_search(session, lease, target, result)
        case FollowUpResult():
            _record_follow_up(session, target, result)
    close(lease, LeaseState.DONE, lease.reason)
    return True


def _add_leases(session: Session, target: RunTarget, kind: LeaseKind, findings: Sequence[str]) -> None:
    priority = Priority.NORMAL if kind is LeaseKind.REPLAY else Priority.LOW
    for start in range(0, len(findings), FINDINGS_PER_LEASE):
        some = list(findings[start : start + FINDINGS_PER_LEASE])
        session.add(Lease(kind=kind, priority=priority, target_id=target.id, findings=some))


def _record_prepared(session: Session, target: RunTarget, prepared: PrepareResult) -> None:
    target.pinned_spec, target.pinned_reference = prepared.target, prepared.reference
    target.label, target.engine, target.version = prepared.label, prepared.engine, prepared.version
    target.has_releases, target.ancestors = prepared.has_releases, prepared.ancestors
    target.contracts = [store_contract(session, contract) for contract in prepared.contracts]
    target.run.commit = prepared.commit
    target.phase = Phase.REPLAYING
    add_tallies(session, target, {contract.name: Tally() for contract in prepared.contracts})
    forget_bugs(session, target)
    known = select(Finding.id).where(Finding.engine == target.engine, Finding.merged_into.is_(None))
    _add_leases(session, target, LeaseKind.REPLAY, session.scalars(known.order_by(Finding.id)).all())


def _record_replay(session: Session, target: RunTarget, replayed: ReplayResult) -> None:
    lock_findings(session, target.engine)
    searched = set(
        session.scalars(select(StoredContract.name).where(StoredContract.digest.in_(target.contracts)))
    )
    failing = []
    for name, recheck in replayed.findings.items():
        finding = find(session, name)
        for bundle in recheck.regrouped:
            file_witness(session, bundle, sightings=0, finding_id=finding.id, version=target.version)
        if recheck.failing and declared_as(recheck.failing, target.run.plan.differences):
            continue  # This campaign intends it, so it is neither a failure nor a fix.
        if recheck.failing:
            record_failure(session, target, finding)
            # A bug under some other contract says nothing about this run's.
            if recheck.failing.contract.name in searched:
                failing.append((recheck.failing, finding.sightings))
            continue
        record_result(session, name, target.version, recheck.verdict, recheck.note)
        if recheck.verdict is Verdict.NO_WITNESS:
            target.passed = [*target.passed, name]
    remember_bugs(session, target, failing)
    add_tallies(session, target, {}, [bundle.contract.name for bundle, _ in failing])
    others = [each for each in replayed.other_failures if not declared_as(each, target.run.plan.differences)]
    _file(session, target, [BestWitness.of(bundle) for bundle in others])


def _record_search(session: Session, lease: Lease, target: RunTarget, report: Report) -> None:
    assert lease.claimed_at
    seconds = max((now(session) - lease.claimed_at).total_seconds(), SHORTEST_SECONDS)
    sightings = list(report.witnesses.values())
    _file(session, target, sightings)
    with session.no_autoflush:  # The lease and the target are each written once, at the end.
        reached = lease.first_seed + report.seeds_done
        if reached < lease.end_seed:
            session.add(Lease.for_seeds(target.id, range(reached, lease.end_seed)))
        lease.end_seed, lease.reason = reached, min(report.problems, default="")
        target.seeds_done += report.seeds_done
        target.leases_done += 1
        target.worker_seconds += seconds
        if report.seeds_done:
            rate = report.seeds_done / seconds
            target.seeds_per_second = (rate + (target.seeds_per_second or rate)) / 2
        add_tallies(session, target, report.tallies, [each.brief.contract.name for each in sightings])
        fresh = add_states(session, target, report)
        learn(session, target, report, fresh)
        add_totals(session, target, report, fresh)


def _file(session: Session, target: RunTarget, sightings: Sequence[BestWitness]) -> None:
    """File witnesses under their findings, and add the leases that vote on and bisect the new ones."""
    new = []
    for best in sightings:
        filed = file_witness(
            session, best.bundle, sightings=best.count, run_id=target.run_id, version=target.version
        )
        finding = filed.finding
        record_failure(session, target, finding, new_variant=filed.new_variant)
        if filed.new_finding:
            log.info("new finding %s: %s", finding.id, finding.title)
            new.append(finding.id)
    plan = target.run.plan
    if plan.votes or (plan.bisect and target.has_releases):
        _add_leases(session, target, LeaseKind.VOTES, new)
    if plan.bisect and target.has_releases:
        for name in new:
            _add_leases(session, target, LeaseKind.BISECT, [name])


def _record_follow_up(session: Session, target: RunTarget, follow_up: FollowUpResult) -> None:
    lock_findings(session, target.engine)
    for name, votes in follow_up.votes.items():
        record_votes(session, name, votes)
    for name, results in follow_up.versions.items():
        for version, verdict, note in results:
            record_result(session, name, version, verdict, note)
    make_alerts_due(session, [*follow_up.votes, *follow_up.versions])


def _record_watched_seed(session: Session, lease: Lease, watched: SeedResult) -> None:
    request = session.get_one(LiveSeed, lease.id)
    request.verdict = watched.verdict
    request.operations = watched.operations
    request.replayed = watched.replayed
    close(lease, LeaseState.DONE, watched.reason)
    if watched.bundle:
        request.bundle = encode_bundle(watched.bundle)
        request.finding_id = file_witness(session, watched.bundle).finding.id
