"""The farm at a glance: what is new, and who is working on what."""

from datetime import datetime, timedelta

from msgspec import Struct
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ...corpus.database import count_rows, farm_row
from ...corpus.tables import (
    NOT_MERGED,
    Action,
    Alert,
    Event,
    Finding,
    FindingState,
    Lease,
    LeaseState,
    RunTarget,
    Worker,
)
from .findings import SUMMARY_COLUMNS, FindingSummary, counts_by_state
from .health import FarmHealth, farm_health, recent
from .rows import copied
from .runs import current_run_ids

NEWS_SHOWN = 12
# A worker that fell silent stays on the page for a day, so that its loss is seen.
SILENT_WORKER_SHOWN_FOR = timedelta(days=1)


class NewsItem(Struct):
    """What a run did to one finding. `change` is "new", or the state that the run moved it to."""

    change: str
    note: str
    at: datetime
    run_id: int | None
    finding: FindingSummary


class News(Struct):
    """The first few changes that some runs made to findings, and how many there are in all."""

    items: list[NewsItem]
    total: int


class WorkerStatus(Struct):
    """A worker, and the work that it holds, if any."""

    name: str
    version: str
    alive: bool
    seen_at: datetime
    work: str | None


class Overview(Struct):
    """The farm's health and workers, and what the latest runs found."""

    health: FarmHealth
    news: News
    findings: dict[FindingState, int]
    workers: list[WorkerStatus]
    unsent_alerts: int
    alerts_paused: bool


def news_of(session: Session, run_ids: list[int]) -> News:
    """Return what these runs found, fixed or saw again. Regressions come first."""
    rows = session.execute(
        select(func.count().over(), Event, *SUMMARY_COLUMNS)
        .join_from(Event, Finding)
        .where(NOT_MERGED, Event.run_id.in_(run_ids), Event.action.in_([Action.FOUND, Action.CHANGED]))
        .order_by(Event.state != FindingState.REGRESSED, Event.id.desc())
        .limit(NEWS_SHOWN)
    ).all()
    items = []
    for _, event, *finding in rows:
        change = "new" if event.action is Action.FOUND else event.state.value
        items.append(copied(NewsItem, event, change=change, finding=FindingSummary(*finding)))
    return News(items, rows[0][0] if rows else 0)


def worker_statuses(session: Session) -> list[WorkerStatus]:
    held = session.execute(
        select(Lease.worker, Lease.kind, RunTarget.label)
        .outerjoin(Lease.target)
        .where(Lease.state == LeaseState.HELD)
    )
    work = {worker: f"{kind} {label or ''}".strip() for worker, kind, label in held}
    known = session.execute(
        select(Worker.name, Worker.version, recent(Worker.seen_at), Worker.seen_at)
        .where(Worker.seen_at > func.now() - SILENT_WORKER_SHOWN_FOR)
        .order_by(recent(Worker.seen_at).desc(), Worker.name)
    )
    return [WorkerStatus(*row, work=work.get(row.name)) for row in known]


def overview(session: Session) -> Overview:
    return Overview(
        health=farm_health(session),
        news=news_of(session, current_run_ids(session)),
        findings=counts_by_state(session),
        workers=worker_statuses(session),
        unsent_alerts=count_rows(session, Alert.sent_at.is_(None)),
        alerts_paused=farm_row(session).alerts_paused,
    )
