"""A worker's hold on a lease: claiming it, renewing it, and giving it up.

Whoever needs several locks takes them in this order: lease, target, findings, totals.
"""

from datetime import timedelta

from sqlalchemy import func, select, union
from sqlalchemy.orm import Session

from ..corpus.contracts import is_digest, load_contracts
from ..corpus.database import now
from ..corpus.findings import find, variants_of, witness_bundle
from ..corpus.tables import (
    Finding,
    Lease,
    LeaseKind,
    LeaseState,
    LiveSeed,
    Phase,
    Priority,
    RunTarget,
)
from ..engine.bundle import Bundle
from .crew import lease_term, live_workers
from .guidance import load_snapshot
from .orders import Hold, Order

# What a run waits for. Votes and bisections may outlast it.
RUN_WORK = (LeaseKind.PREPARE, LeaseKind.REPLAY, LeaseKind.SEARCH)
ENDED = (Phase.DONE, Phase.FAILED)
# A build may fail for one machine's own reasons, but a broken commit must not be built on a thousand.
BUILD_TRIES = 3


def locked_target(session: Session, target_id: int) -> RunTarget:
    return session.get_one(RunTarget, target_id, with_for_update={"key_share": True}, populate_existing=True)


def held(session: Session, hold: Hold) -> Lease | None:
    """The lease, locked, unless it has been taken back since. This is the fence."""
    lease = session.get(Lease, hold.lease, with_for_update=True)
    return lease if lease and lease.state is LeaseState.HELD and lease.token == hold.token else None


def close(lease: Lease, state: LeaseState, reason: str = "") -> None:
    lease.state, lease.reason, lease.finished_at = state, reason, func.now()


def reopen(lease: Lease) -> None:
    lease.state, lease.published_at, lease.expires_at = LeaseState.WAITING, None, None
    if lease.kind in RUN_WORK:
        lease.priority = Priority.URGENT


def called_off(target: RunTarget) -> bool:
    return target.phase in ENDED or target.run.stopped_at is not None


def claim(session: Session, lease_id: int, worker: str) -> Order | None:
    """None if the lease is no longer waiting: a message may come twice, or late."""
    lease = session.get(Lease, lease_id, with_for_update=True)
    if lease is None or lease.state is not LeaseState.WAITING:
        return None
    if lease.target and lease.kind in RUN_WORK and called_off(lease.target):
        close(lease, LeaseState.CANCELLED)
        return None
    lease.state, lease.worker, lease.token = LeaseState.HELD, worker, lease.token + 1
    lease.reason = ""
    lease.claimed_at = began = now(session)
    lease.expires_at = began + lease_term(session)
    hold = Hold(lease.id, lease.token)
    if lease.target is None:
        live = session.get_one(LiveSeed, lease.id)
        return Order(
            hold=hold,
            kind=lease.kind,
            target=live.target,
            reference=live.reference,
            label=live.target,
            contract_names=[live.contract],
            seeds=range(live.seed, live.seed + 1),
        )
    return _order(session, lease, lease.target, hold)


def _order(session: Session, lease: Lease, target: RunTarget, hold: Hold) -> Order:
    run, plan = target.run, target.run.plan
    order = Order(
        hold=hold,
        kind=lease.kind,
        target=target.pinned_spec or target.spec,
        reference=target.pinned_reference or plan.reference,
        run_id=run.id,
        target_id=target.id,
        label=target.label,
        source=plan.source,
        commit=run.commit,
        votes=plan.votes,
        bisect=plan.bisect and target.has_releases,
    )
    if lease.kind is LeaseKind.PREPARE:
        order.contracts = load_contracts(session, [name for name in plan.contracts if is_digest(name)])
        order.contract_names = list(plan.contracts)
        order.known_versions = _known_versions(session)
    elif lease.kind is LeaseKind.SEARCH:
        order.contracts = load_contracts(session, target.contracts)
        order.seeds = range(lease.first_seed, lease.end_seed)
        order.snapshot = load_snapshot(session, target)
        order.seconds_left = _seconds_left(session, target)
    else:
        every_variant = lease.kind is LeaseKind.REPLAY
        findings = (find(session, name) for name in lease.findings)
        order.witnesses = {each.id: _witnesses(session, each, every_variant) for each in findings}
    return order


def _seconds_left(session: Session, target: RunTarget) -> float | None:
    """A target's budget starts with its first search, so that neither installs nor a queue eat it."""
    budget = target.run.plan.budget_seconds
    if budget is None:
        return None
    began = now(session)
    if target.deadline is None:
        target = locked_target(session, target.id)
    target.deadline = deadline = target.deadline or began + timedelta(seconds=budget)
    return (deadline - began).total_seconds()


def _known_versions(session: Session) -> list[str]:
    """Those that a finding's state rests on. The target's engine is not known until it is opened."""
    versions = union(select(Finding.failing_version), select(Finding.fixed_version))
    return list(session.scalars(versions))


def _witnesses(session: Session, finding: Finding, every_variant: bool) -> list[Bundle]:
    others = [variant.witness_id for variant in variants_of(session, finding)] if every_variant else []
    return [witness_bundle(session, each) for each in dict.fromkeys([finding.witness_id, *others])]


def renew(session: Session, hold: Hold) -> bool | None:
    """Whether the work is still wanted, or None if the lease has been taken back."""
    lease = held(session, hold)
    if lease is None:
        return None
    lease.expires_at = func.now() + lease_term(session)
    return not (lease.target and lease.kind in RUN_WORK and called_off(lease.target))


def hand_back(session: Session, hold: Hold) -> None:
    if lease := held(session, hold):
        reopen(lease)


def refuse(session: Session, hold: Hold, reason: str, *, failed_build: bool = False) -> None:
    """This worker cannot do the work, though another may."""
    lease = held(session, hold)
    if lease is None:
        return
    if lease.target_id is None or lease.kind not in RUN_WORK:
        close(lease, LeaseState.FAILED, reason)
        return
    target = locked_target(session, lease.target_id)
    reopen(lease)
    lease.reason = target.refusal = reason
    if lease.worker in target.refused_by:
        lease.published_at = func.now()  # No one else has come, so the next try can wait.
    else:
        target.refused_by = [*target.refused_by, lease.worker]
    untried = live_workers(session) - set(target.refused_by)
    if (
        failed_build
        and target.phase is Phase.PREPARING
        and (not untried or len(target.refused_by) >= BUILD_TRIES)
    ):
        fail_target(target, reason)


def fail_target(target: RunTarget, reason: str) -> None:
    if target.phase not in ENDED:
        target.phase, target.reason = Phase.FAILED, reason
