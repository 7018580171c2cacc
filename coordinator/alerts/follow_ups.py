"""Follows an alert up, once, with what votes and bisections found after it had left."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ...corpus.findings import find
from ...corpus.plan import AlertKind
from ...corpus.tables import (
    FOLLOW_UPS,
    TRIAGED,
    UNFINISHED,
    Alert,
    Campaign,
    Finding,
    Lease,
    Run,
    RunState,
    RunTarget,
)
from .evidence import later_evidence
from .outbox import FIRST_NEWS, add_alerts


def note_outdated(session: Session, finding: Finding) -> None:
    """Keep, with a finding's alerts that have left, the evidence that they had. Call it before adding any."""
    # One whose attempt has failed is written anew for the next.
    has_left = Alert.sent_at.is_not(None) | ((Alert.attempts > 0) & (Alert.error == ""))
    alerts = (Alert.finding_id == finding.id, Alert.kind.in_(FIRST_NEWS), Alert.outdated_evidence.is_(None))
    evidence = later_evidence(session, finding)
    session.execute(update(Alert).where(*alerts, has_left).values(outdated_evidence=evidence))


def announce_follow_ups(session: Session) -> None:
    """Add the follow-ups of runs whose votes and bisections have all ended, so that they make one message."""
    working = (
        select(RunTarget.run_id).join(Lease).where(Lease.kind.in_(FOLLOW_UPS), Lease.state.in_(UNFINISHED))
    )
    outdated = select(Alert).join(Run, Run.id == Alert.run_id).where(Alert.outdated_evidence.is_not(None))
    ready = outdated.where(Run.state == RunState.FINISHED, Run.id.not_in(working))
    for alert in session.scalars(ready.with_for_update(of=Alert, skip_locked=True)).all():
        known, alert.outdated_evidence = alert.outdated_evidence or (), None
        finding, campaign = find(session, alert.finding_id or ""), session.get(Campaign, alert.campaign)
        news = [line for line in later_evidence(session, finding) if line not in known]
        if news and campaign and finding.state not in TRIAGED:
            same = ("run_id", "finding_id", "witness_id", "title", "version")
            row = {name: getattr(alert, name) for name in same}
            told = [each for each in campaign.plan.notify if each.url == alert.destination]
            add_alerts(
                session, campaign.plan, told, AlertKind.FOLLOW_UP, alert.subject, note="\n".join(news), **row
            )
