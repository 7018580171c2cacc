"""The farm at a glance: what is new, and who is working on what."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ...corpus.database import count_rows, farm_row
from ...corpus.origins import INTRODUCED
from ...corpus.tables import (
    CLOSED,
    NOT_MERGED,
    Alert,
    Finding,
    FindingState,
    Lease,
    LeaseState,
    RunTarget,
    Worker,
)
from ...engine.compare.severity import Severity
from .findings import counts_by_state
from .health import FarmHealth, farm_health, recent
from .news import News, news_of

# A worker that fell silent stays on the page for a day, so that its loss is seen.
SILENT_WORKER_SHOWN_FOR = timedelta(days=1)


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
    introduced: Annotated[int, Meta(description="Introduced findings that are neither fixed nor rejected.")]
    losing_data: Annotated[int, Meta(description="Findings of severity data that are neither.")]
    workers: list[WorkerStatus]
    unsent_alerts: int
    alerts_paused: bool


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
    unresolved = (Finding.state.not_in(CLOSED), NOT_MERGED)
    return Overview(
        health=farm_health(session),
        news=news_of(session),
        findings=counts_by_state(session),
        introduced=count_rows(session, *unresolved, INTRODUCED),
        losing_data=count_rows(session, *unresolved, Finding.severity == Severity.DATA),
        workers=worker_statuses(session),
        unsent_alerts=count_rows(session, Alert.sent_at.is_(None)),
        alerts_paused=farm_row(session).alerts_paused,
    )
