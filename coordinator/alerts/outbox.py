"""Adds alerts to the outbox, in the transaction of the event that they report.

The table's unique key keeps an event from being reported twice to one destination.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ...adapters.registry.spec import without_passwords
from ...corpus.database import count_rows
from ...corpus.findings import earlier_ids
from ...corpus.plan import NO_BASE, AlertKind, CampaignPlan, Destination
from ...corpus.summary import witness_on
from ...corpus.tables import (
    NOT_MERGED,
    TRIAGED,
    UNFINISHED,
    Alert,
    Campaign,
    Event,
    Finding,
    FindingState,
    Lease,
    LeaseKind,
    Origin,
    OriginStage,
    Run,
    RunTarget,
    Variant,
)
from ...corpus.versions import with_options_of, witnessed_on
from ...engine.compare.severity import Severity
from ...engine.model.observation import Verdict
from ...hunting.sides import is_published
from ..trackers.issues import request_comments

# An alert waits this long for others, so that a burst becomes one message.
BATCH_WAIT = timedelta(seconds=3)
# A new finding waits at most this long for the other engines' votes and the previous version's answer.
FOLLOW_UP_WAIT = timedelta(seconds=40)
# A destination gets one of these for a finding, and never both.
FIRST_NEWS = (AlertKind.NEW, AlertKind.INTRODUCED)


def add_alerts(
    session: Session,
    plan: CampaignPlan,
    destinations: Iterable[Destination],
    kind: AlertKind,
    subject: str,
    wait: timedelta = BATCH_WAIT,
    **row: Any,
) -> None:
    """Add the alert for each of these destinations that wants its kind. It is due after `wait`."""
    for url in (each.url for each in destinations if kind in each.kinds):
        statement = insert(Alert).values(
            destination=url, kind=kind, subject=subject, campaign=plan.name, due_at=func.now() + wait, **row
        )
        session.execute(statement.on_conflict_do_nothing())


def _wanting(plan: CampaignPlan, severity: Severity) -> list[Destination]:
    return [each for each in plan.notify if severity in each.severities]


def _about(session: Session, target: RunTarget, finding: Finding) -> dict[str, Any]:
    """Return an alert's columns for a finding, with its best witness on the version under test if any."""
    bundle = witness_on(session, finding, target.version)
    return {
        "run_id": target.run_id,
        "finding_id": finding.id,
        "version": target.version,
        "witness_id": bundle.id if bundle else finding.witness_id,
        "title": bundle.fingerprint.title if bundle else finding.title,
    }


def _is_news(session: Session, finding: Finding) -> bool:
    """Say whether a finding may be announced now. One that waits for its base is announced afterwards."""
    if finding.imported or finding.state in (*TRIAGED, FindingState.FIXED):
        return False
    origin = session.get(Origin, finding.id)
    return origin is None or origin.stage is OriginStage.TOLD


def _tell_once(
    session: Session, target: RunTarget, finding: Finding, destinations: Sequence[Destination], note: str = ""
) -> None:
    """Add a finding's first alert for those of the destinations that have not had one, under any id.

    A destination that does not ask for `introduced` gets an introduced finding as `new`.
    """
    ids, plan, origin = earlier_ids(session, finding), target.run.plan, session.get(Origin, finding.id)
    told = select(Alert.destination).where(Alert.finding_id.in_(ids), Alert.kind.in_(FIRST_NEWS))
    have_heard = set(session.scalars(told))
    passes = origin is not None and (origin.verdict, origin.version) == (Verdict.NO_WITNESS, target.version)
    is_introduced = passes and plan.base != NO_BASE
    voting = (
        Lease.kind == LeaseKind.VOTES,
        Lease.state.in_(UNFINISHED),
        Lease.findings.contains([finding.id]),
    )
    # All that one commit broke must be due together, so that it makes one message.
    together = is_introduced and target.base is not None and bool(target.base.commit)
    wait = FOLLOW_UP_WAIT if not together and count_rows(session, *voting) else BATCH_WAIT
    row = _about(session, target, finding)
    for each in (it for it in destinations if it.url not in have_heard):
        kind = AlertKind.INTRODUCED if is_introduced and AlertKind.INTRODUCED in each.kinds else AlertKind.NEW
        add_alerts(session, plan, [each], kind, ids[-1], wait, note=note, **row)


def announce_finding(session: Session, target: RunTarget, finding: Finding) -> None:
    """Alert the run's campaign to a finding, once, unless the campaign has met it before under any id."""
    run, plan = target.run, target.run.plan
    if not plan.notify or not _is_news(session, finding):
        return
    first = session.get(Run, finding.first_run_id) if finding.first_run_id else None
    if first and first is not run and first.campaign == run.campaign:
        return
    told = (Alert.finding_id.in_(earlier_ids(session, finding)), Alert.kind != AlertKind.FILING)
    if not count_rows(session, *told, Alert.campaign == plan.name):
        _tell_once(session, target, finding, _wanting(plan, finding.severity))


def announce_graver(session: Session, target: RunTarget, finding: Finding, before: Severity) -> None:
    """Report a finding to the destinations that want its severity, and did not want the one that it had."""
    wanting = [each for each in _wanting(target.run.plan, finding.severity) if before not in each.severities]
    if wanting and _is_news(session, finding):
        _tell_once(session, target, finding, wanting, f"Its severity was {before} until now.")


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
        wanting = _wanting(plan, finding.severity)
        add_alerts(session, plan, wanting, kind, f"event {event}", note=note, passes_on=passes_on, **row)


def unanswered_today(session: Session) -> int:
    """Return how many alerts of the last 24 hours got no answer, and so may not have arrived."""
    recent = Alert.sent_at.is_(None) | (Alert.sent_at > func.now() - timedelta(days=1))
    return count_rows(session, Alert.unanswered & recent)


def announce_missed(session: Session, plan: CampaignPlan, due: datetime, why: str) -> None:
    """Report that a scheduled run did not start on time."""
    time = f"{due.astimezone(ZoneInfo(plan.timezone)):%Y-%m-%d %H:%M %Z}"
    note = f"The run due at {time} did not start on time: {why}. One run makes up for it."
    add_alerts(session, plan, plan.notify, AlertKind.MISSED, f"{plan.name} {due.timestamp():.0f}", note=note)


def _listed(rows: Iterable[Sequence[Any]]) -> list[str]:
    """Return a line for each id, title and severity, the gravest first."""
    ordered = sorted((severity.rank, name, title, severity) for name, title, severity in rows)
    return [f"{name}  {title} (severity: {severity})" for _, name, title, severity in ordered]


def _shortfalls(session: Session, run: Run) -> str:
    lines = [run.reason]
    for target in (each for each in run.targets if each.witnessed and not each.search_done):
        lines.append(f"A witness fails on {target.label}, but other bugs may have been missed.")
        seen = select(Finding.id, Finding.title, Finding.severity).where(
            NOT_MERGED,
            Finding.engine == target.engine,
            Finding.last_seen_at >= run.started_at,
            witnessed_on(target.version),
        )
        lines += _listed(session.execute(seen))
    return "\n".join(lines)


def announce_run(session: Session, run: Run) -> None:
    """Report on a finished run: what it left undone, its new variants, and its heartbeat."""
    subject, plan = f"run {run.id}", run.plan
    # Removing a campaign stops its run, which is no news.
    if not run.search_done and session.get(Campaign, run.campaign):
        note = _shortfalls(session, run)
        add_alerts(session, plan, plan.notify, AlertKind.INCONCLUSIVE, subject, run_id=run.id, note=note)
    variants = session.execute(
        select(Variant.finding_id, Variant.title, Finding.severity)
        .join(Finding, Finding.id == Variant.finding_id)
        .where(Variant.first_run_id == run.id, Finding.first_run_id.is_distinct_from(run.id))
        .where(Finding.state.in_([FindingState.OPEN, FindingState.REGRESSED, FindingState.FLAKY]))
        .distinct()
    ).all()
    for each in plan.notify:
        if note := "\n".join(_listed(row for row in variants if row.severity in each.severities)):
            add_alerts(session, plan, [each], AlertKind.VARIANTS, subject, run_id=run.id, note=note)
    if plan.heartbeat:
        watcher = Destination(plan.heartbeat, (AlertKind.HEARTBEAT,))
        add_alerts(session, plan, [watcher], AlertKind.HEARTBEAT, subject, timedelta(), run_id=run.id)
