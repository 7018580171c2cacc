"""Keeps the tables that grow with time small. Findings, shrunk witnesses and runs are never dropped."""

from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from ...corpus.database import lock_available
from ...corpus.tables import (
    Alert,
    Campaign,
    CoveragePoint,
    Lease,
    LeaseState,
    Run,
    RunState,
    RunTarget,
    Variant,
    Witness,
    Worker,
)
from ..trackers.issues import TO_GITHUB

# A lease's counts are added to its target when it commits, so its row is only of use for a look back.
LEASES_KEPT = timedelta(days=1)
FAILED_LEASES_KEPT = timedelta(days=90)
# After this, coverage history has one point a day.
DETAIL_KEPT = timedelta(days=7)
WORKERS_KEPT = timedelta(days=7)
# Each nightly build gives every failing variant a witness with that build's answers.
REPLAYS_KEPT = timedelta(days=90)
# A thousand workers finish 3,000 leases a minute, and this runs once a minute.
BATCH = 20_000


def delete_old_rows(session: Session, time: datetime) -> None:
    """Delete old leases, replays, workers and undeliverable alerts, and thin out the old coverage history."""
    kept = (Lease.state == LeaseState.FAILED) & (Lease.finished_at > time - FAILED_LEASES_KEPT)
    # When a budget ends, the leases since its start show whether the farm was working.
    on_budget = (Run.state == RunState.RUNNING, Run.targets.any(RunTarget.deadline.is_not(None)))
    oldest_run = select(func.min(Run.started_at)).where(*on_budget).scalar_subquery()
    before = func.least(time - LEASES_KEPT, oldest_run)
    old = select(Lease.id).where(Lease.finished_at < before, ~kept).limit(BATCH)
    session.execute(delete(Lease).where(Lease.id.in_(old)))

    aged = CoveragePoint.at < time - DETAIL_KEPT
    day = (CoveragePoint.engine, CoveragePoint.contract, func.date(CoveragePoint.at))
    last_of_day = select(func.max(CoveragePoint.id)).where(aged).group_by(*day).correlate(None)
    session.execute(delete(CoveragePoint).where(aged, CoveragePoint.id.not_in(last_of_day)))

    session.execute(delete(Worker).where(Worker.seen_at < time - WORKERS_KEPT))
    _drop_old_replays(session, time)
    _drop_undeliverable(session)


def _drop_old_replays(session: Session, time: datetime) -> None:
    """Delete the old replayed witnesses that no variant shows and no alert names. Their verdicts stay."""
    unused = (~exists().where(table.witness_id == Witness.id) for table in (Variant, Alert))
    old = select(Witness.id).where(Witness.replayed, Witness.created_at < time - REPLAYS_KEPT, *unused)
    session.execute(delete(Witness).where(Witness.id.in_(old.limit(BATCH).with_for_update(skip_locked=True))))


def _drop_undeliverable(session: Session) -> None:
    """Delete the failing alerts whose campaign no longer names their destination.

    The sender ends those for GitHub, since another campaign may name the same repository.
    """
    failing = select(Alert).where(Alert.sent_at.is_(None), Alert.error != "", ~TO_GITHUB)
    for alert in lock_available(session, failing):
        campaign = session.get(Campaign, alert.campaign)
        named = {campaign.plan.heartbeat, *(each.url for each in campaign.plan.notify)} if campaign else ()
        if alert.destination not in named:
            session.delete(alert)
