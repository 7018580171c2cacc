"""Adds alerts to the outbox, in the transaction of the event that they report.

The table's unique key keeps an event from being reported twice to one destination.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ...adapters.registry.spec import without_passwords
from ...corpus.database import count_rows
from ...corpus.findings import earlier_ids
from ...corpus.plan import AlertKind, CampaignPlan
from ...corpus.summary import witness_on
from ...corpus.tables import (
    NOT_MERGED,
    TRIAGED,
    Alert,
    Campaign,
    Event,
    Finding,
    FindingState,
    Run,
    RunTarget,
    Variant,
)
from ...corpus.versions import with_options_of, witnessed_on
from ...hunting.sides import is_published
from ..trackers.issues import request_comments

# An alert waits this long for others, so that a burst becomes one message.
BATCH_WAIT = timedelta(seconds=3)
# A new finding waits at most this long for the other engines' votes and the previous version's answer.
FOLLOW_UP_WAIT = timedelta(seconds=40)


def _add(
    session: Session,
    plan: CampaignPlan,
    kind: AlertKind,
    subject: str,
    wait: timedelta = BATCH_WAIT,
    **row: object,
) -> None:
    """Add the alert for each of the campaign's destinations that wants its kind. It is due after `wait`."""
    urls = [each.url for each in plan.notify if kind in each.kinds]
    if kind is AlertKind.HEARTBEAT:
        urls = [plan.heartbeat] if plan.heartbeat else []
    for url in urls:
        statement = insert(Alert).values(
            destination=url, kind=kind, subject=subject, campaign=plan.name, due_at=func.now() + wait, **row
        )
        session.execute(statement.on_conflict_do_nothing())


def _about(session: Session, target: RunTarget, finding: Finding) -> dict[str, object]:
    """Return an alert's columns for a finding, with its best witness on the version under test if any."""
    bundle = witness_on(session, finding, target.version)
    return {
        "run_id": target.run_id,
        "finding_id": finding.id,
        "version": target.version,
        "witness_id": bundle.id if bundle else finding.witness_id,
        "title": bundle.fingerprint.title if bundle else finding.title,
    }


def announce_finding(session: Session, target: RunTarget, finding: Finding) -> None:
    """Alert the run's campaign to a finding, once, unless the campaign has met it before under any id."""
    run, plan = target.run, target.run.plan
    if not plan.notify or finding.imported or finding.state in (*TRIAGED, FindingState.FIXED):
        return
    first = session.get(Run, finding.first_run_id) if finding.first_run_id else None
    if first and first is not run and first.campaign == run.campaign:
        return
    ids = earlier_ids(session, finding)
    if not count_rows(session, Alert.finding_id.in_(ids), Alert.campaign == plan.name):
        wait = FOLLOW_UP_WAIT if first is run and (plan.votes or plan.bisect) else BATCH_WAIT
        _add(session, plan, AlertKind.NEW, ids[-1], wait, **_about(session, target, finding))


def make_alerts_due(session: Session, findings: Sequence[str]) -> None:
    """End the wait of these findings' alerts, because the votes that they waited for have come."""
    waiting = (Alert.finding_id.in_(findings), Alert.sent_at.is_(None), Alert.due_at > func.now())
    session.execute(update(Alert).where(*waiting).values(due_at=func.now()))


def _passing_spec(target: RunTarget, finding: Finding) -> str:
    """Return the spec on which a fixed finding's witness passed: the run's, with the witness's options."""
    spec = target.pinned_spec
    return with_options_of(spec, finding.target) if is_published(spec) else without_passwords(spec)


def announce_change(
    session: Session, target: RunTarget, finding: Finding, kind: AlertKind, note: str
) -> None:
    """Report a fix or a regression to the run's campaign, and to every other that was told of the finding."""
    run = target.run
    told = select(Alert.campaign).where(Alert.finding_id.in_(earlier_ids(session, finding)))
    others = session.scalars(
        select(Campaign.plan).where(Campaign.name.in_(told), Campaign.name != run.campaign)
    )
    event = session.scalar(select(func.max(Event.id)).where(Event.finding_id == finding.id))
    row = _about(session, target, finding)
    passes_on = _passing_spec(target, finding) if kind is AlertKind.FIXED else ""
    request_comments(session, finding, passes_on=passes_on, **row)
    for plan in (run.plan, *others):
        _add(session, plan, kind, f"event {event}", BATCH_WAIT, note=note, passes_on=passes_on, **row)


def unanswered_today(session: Session) -> int:
    """Return how many alerts of the last 24 hours got no answer, and so may not have arrived."""
    recent = Alert.sent_at.is_(None) | (Alert.sent_at > func.now() - timedelta(days=1))
    return count_rows(session, Alert.unanswered & recent)


def announce_missed(session: Session, plan: CampaignPlan, due: datetime, why: str) -> None:
    """Report that a scheduled run did not start on time."""
    time = f"{due.astimezone(ZoneInfo(plan.timezone)):%Y-%m-%d %H:%M %Z}"
    note = f"The run due at {time} did not start on time: {why}. One run makes up for it."
    _add(session, plan, AlertKind.MISSED, f"{plan.name} {due.timestamp():.0f}", note=note)


def _shortfalls(session: Session, run: Run) -> str:
    lines = [run.reason]
    for target in (each for each in run.targets if each.witnessed and not each.search_done):
        lines.append(f"A witness fails on {target.label}, but other bugs may have been missed.")
        seen = select(Finding.id, Finding.title).where(
            NOT_MERGED,
            Finding.engine == target.engine,
            Finding.last_seen_at >= run.started_at,
            witnessed_on(target.version),
        )
        lines += [f"{name}  {title}" for name, title in session.execute(seen.order_by(Finding.id))]
    return "\n".join(lines)


def announce_run(session: Session, run: Run) -> None:
    """Report on a finished run: what it left undone, its new variants, and its heartbeat."""
    subject = f"run {run.id}"
    # Removing a campaign stops its run, which is no news.
    if not run.search_done and session.get(Campaign, run.campaign):
        _add(
            session, run.plan, AlertKind.INCONCLUSIVE, subject, run_id=run.id, note=_shortfalls(session, run)
        )
    variants = session.execute(
        select(Variant.finding_id, Variant.title)
        .join(Finding, Finding.id == Variant.finding_id)
        .where(Variant.first_run_id == run.id, Finding.first_run_id.is_distinct_from(run.id))
        .where(Finding.state.in_([FindingState.OPEN, FindingState.REGRESSED, FindingState.FLAKY]))
        .order_by(Variant.finding_id, Variant.id)
    )
    if note := "\n".join(dict.fromkeys(f"{finding}  {title}" for finding, title in variants)):
        _add(session, run.plan, AlertKind.VARIANTS, subject, run_id=run.id, note=note)
    _add(session, run.plan, AlertKind.HEARTBEAT, subject, timedelta(), run_id=run.id)
