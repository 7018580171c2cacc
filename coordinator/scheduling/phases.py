"""Takes each target of a run through its phases, and ends the run when all have ended."""

import logging
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ...corpus.database import count_rows, farm_row, lock_available, now, postgres_up_for
from ...corpus.tables import (
    UNFINISHED,
    Lease,
    LeaseKind,
    LeaseState,
    Phase,
    Priority,
    Run,
    RunState,
    RunTarget,
)
from ...engine.model.observation import Verdict, verdict_of
from ..alerts.follow_ups import announce_follow_ups
from ..alerts.outbox import announce_run
from ..leases.finding_leases import add_histories, add_reshrinks
from ..leases.origins import advance_origins
from ..leases.ownership import RUN_WORK, cancelled, close, fail_target, locked_target
from ..leases.regrouping import settle_findings
from ..leases.workers import VERSION, other_versions
from ..logs import about
from .shortfall import shortfall

log = logging.getLogger(__name__)

# How long a target waits for a worker that can run it. Work that has begun outlasts a machine's reboot.
WORKER_WAIT = timedelta(seconds=60)
WORKER_WAIT_ONCE_BEGUN = timedelta(minutes=10)


def unfinished_targets(session: Session, *, between_phases: bool = False) -> list[int]:
    """Return the ids of the targets that have no verdict yet.

    With `between_phases`, leave out those that are searching and still have seeds to hand out.
    """
    query = select(RunTarget.id).join(Run).where(Run.state == RunState.RUNNING, RunTarget.verdict.is_(None))
    if between_phases:
        seeds_all_out = RunTarget.next_seed == RunTarget.end_seed
        query = query.where((RunTarget.phase != Phase.SEARCHING) | seeds_all_out)
    return list(session.scalars(query.order_by(RunTarget.id)))


def advance_target(session: Session, target_id: int, workers: set[str], *, all_idle: bool = False) -> None:
    """Move a target to its next phase, or give it its verdict, once its present leases are done."""
    target = locked_target(session, target_id)
    _fail_if_unattended(session, target, workers, all_idle)
    out_of_time = target.deadline is not None and target.deadline <= now(session)
    over = out_of_time or cancelled(target)
    work = (Lease.target_id == target.id) & Lease.kind.in_([*RUN_WORK, LeaseKind.HISTORY])
    # The budget is for the search, so it does not cut the comparison short.
    if over:
        unwanted = work if cancelled(target) else work & Lease.kind.in_(RUN_WORK)
        for lease in lock_available(
            session, select(Lease).where(unwanted, Lease.state == LeaseState.WAITING)
        ):
            close(lease, LeaseState.CANCELLED)
    if count_rows(session, work, Lease.state.in_(UNFINISHED)):
        return
    if over or target.next_seed == target.end_seed:
        if target.phase is Phase.SEARCHING and not cancelled(target) and add_histories(session, target):
            target.phase = Phase.COMPARING
        else:
            _conclude(session, target)
    elif target.phase is Phase.PREPARING and not _waits_for_commit(target):
        session.add(Lease(kind=LeaseKind.PREPARE, priority=Priority.URGENT, target_id=target.id))
    elif target.phase is Phase.REPLAYING:
        # It starts at the others' turn, so that it gets neither more nor less time than they do.
        others = select(func.min(RunTarget.turn)).where(RunTarget.id.in_(unfinished_targets(session)))
        target.turn = session.scalar(others.where(RunTarget.phase == Phase.SEARCHING)) or 0.0
        target.phase = Phase.SEARCHING
        add_reshrinks(session, target)


def _waits_for_commit(target: RunTarget) -> bool:
    """Say whether an earlier target has yet to pin the one commit that the whole run tests."""
    run = target.run
    if run.commit or not run.plan.source.repository:
        return False
    return any(other.id < target.id and other.verdict is None for other in run.targets)


def no_lease_is_held(session: Session) -> bool:
    return not session.scalar(select(select(Lease).where(Lease.state == LeaseState.HELD).exists()))


def _fail_if_unattended(session: Session, target: RunTarget, workers: set[str], all_idle: bool) -> None:
    """Fail a target that no worker can take, or that idle workers never hear of, after a wait."""
    able = workers.difference(target.refused_by)
    if (able and not all_idle) or not postgres_up_for(session, farm_row(session).lease_term):
        target.unattended_since = None
        return
    since = target.unattended_since = target.unattended_since or now(session)
    if now(session) - since < (WORKER_WAIT_ONCE_BEGUN if able or target.leases_done else WORKER_WAIT):
        return
    if able:
        why = "the workers are idle, and no message reaches them. Check Redis and COUNTERFARM_BROKER_URL"
    elif target.refusal:
        why = target.refusal
    elif versions := other_versions(session):
        why = f"the coordinator is Counterfarm {VERSION}, and the workers are {', '.join(versions)}"
    else:
        why = "none is running"
    fail_target(target, f"no worker can take it: {why}")


def _conclude(session: Session, target: RunTarget) -> None:
    target.reason = shortfall(session, target)
    target.verdict = verdict_of(bool(target.witnessed), target.reason)
    if target.phase is not Phase.FAILED:
        target.phase = Phase.DONE
    if target.engine:
        settle_findings(session, target)


def finish_runs(session: Session) -> None:
    """End the runs that are over, and add the alerts that have waited for that or for a lease."""
    _end_runs(session)
    advance_origins(session)
    announce_follow_ups(session)


def _end_runs(session: Session) -> None:
    """End each run whose targets all have a verdict. The run gets the gravest of them."""
    ended = select(Run).where(Run.state == RunState.RUNNING, ~Run.targets.any(RunTarget.verdict.is_(None)))
    for run in session.scalars(ended.with_for_update(key_share=True)).all():
        verdicts = {target.verdict for target in run.targets}
        ranked = (Verdict.WITNESSED, Verdict.INCONCLUSIVE, Verdict.NO_WITNESS)
        run.verdict = next(verdict for verdict in ranked if verdict in verdicts)
        run.reason = "\n".join(f"{target.label}: {target.reason}" for target in run.targets if target.reason)
        run.state, run.finished_at = RunState.FINISHED, func.now()
        announce_run(session, run)
        with about(run=run.id):
            log.info("the run of %s has finished: %s", run.campaign, run.outcome)
