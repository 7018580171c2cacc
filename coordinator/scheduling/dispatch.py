"""Chooses which waiting leases to publish, and to whom.

A follow-up is a lease of low priority that gathers votes on a new finding or bisects it.
"""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import any_, func, or_, select
from sqlalchemy.orm import Session, selectinload

from ...corpus.database import lock_available, now
from ...corpus.tables import UNFINISHED, Alert, Lease, LeaseKind, LeaseState, Priority, RunTarget
from ..leases.ownership import close
from ..leases.workers import lease_term

# Follow-ups use idle workers. On a busy farm one goes ahead after waiting this long, or at once if an alert
# is waiting for it: for votes, or after the search for a commit.
LONGEST_FOLLOW_UP_WAIT = timedelta(minutes=10)
# At most one worker in this many is on a follow-up.
WORKERS_PER_FOLLOW_UP = 4
WATCHED_SEED_WAIT = timedelta(minutes=2)


class LeaseMessage(NamedTuple):
    """A message to publish for a waiting lease. `repeat` says that it has been published before."""

    lease: int
    urgent: bool
    worker: str  # Empty for whoever comes first.
    repeat: bool


def drop_stale_watched_seeds(session: Session) -> None:
    """Fail the watched seeds that no worker has taken in time."""
    waiting = select(Lease).filter_by(state=LeaseState.WAITING, kind=LeaseKind.LIVE)
    for lease in lock_available(session, waiting.where(Lease.created_at < func.now() - WATCHED_SEED_WAIT)):
        close(lease, LeaseState.FAILED, "no worker took it")


def messages_due(session: Session, workers: set[str]) -> list[LeaseMessage]:
    """Return the messages to publish now, and mark their leases as published.

    A lease that stays unclaimed is published again, because Redis may have lost it.
    """
    if not workers:
        return []
    time = now(session)
    lost = Lease.published_at < time - lease_term(session) / 2
    unpublished = Lease.published_at.is_(None) & (Lease.priority != Priority.LOW)
    query = select(Lease).where(Lease.state == LeaseState.WAITING, or_(lost, unpublished))
    query = query.order_by(Lease.id).options(selectinload(Lease.target))
    messages = []
    for lease in (*lock_available(session, query), *_follow_ups(session, len(workers), time)):
        repeat, lease.published_at = lease.published_at is not None, time
        refusers = workers.intersection(lease.target.refused_by if lease.target else ())
        able = sorted(workers - refusers) if refusers else []
        # A follow-up that has been let through must not wait again behind the searches.
        urgent = lease.priority != Priority.NORMAL
        messages.append(LeaseMessage(lease.id, urgent, random.choice(able) if able else "", repeat))
    return messages


def _follow_ups(session: Session, workers: int, time: datetime) -> Sequence[Lease]:
    """Return the follow-ups that may be published now, votes first."""
    low, unfinished = Lease.priority == Priority.LOW, Lease.state.in_(UNFINISHED)
    out = or_(Lease.state == LeaseState.HELD, Lease.published_at.is_not(None))
    counts = select(
        func.count().filter(low & out), func.count().filter(~low), func.count().filter(low & ~out)
    )
    under_way, other_work, waiting = session.execute(counts.where(unfinished)).one()
    room = max(1, workers // WORKERS_PER_FOLLOW_UP) - under_way
    if room <= 0 or not waiting:
        return []
    query = select(Lease).where(Lease.state == LeaseState.WAITING, low, ~out)
    if other_work + under_way >= workers:
        alerted = select(Alert).where(Alert.sent_at.is_(None), Alert.finding_id == any_(Lease.findings))
        awaited = (Lease.kind == LeaseKind.VOTES) & alerted.exists()
        awaited |= (Lease.kind == LeaseKind.BISECT_COMMITS) & Lease.target.has(RunTarget.verdict.is_not(None))
        query = query.where(awaited | (Lease.created_at < time - LONGEST_FOLLOW_UP_WAIT))
    query = query.order_by(Lease.kind != LeaseKind.VOTES, Lease.id).limit(room)
    return session.scalars(query.with_for_update(skip_locked=True, of=Lease)).all()
