"""A finding's issue on GitHub: asks for one, asks for comments on it, and says how far that has come.

Each request is a row of the outbox. Nothing here talks to GitHub.
"""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import exists, func, or_, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ...corpus.database import count_rows, farm_row
from ...corpus.findings import find
from ...corpus.plan import GITHUB_PREFIX, AlertKind, Destination
from ...corpus.tables import Action, Alert, Campaign, Event, Finding, FindingState, Issue, Run, RunTarget
from ...corpus.triage import locked
from ...engine.errors import InputError

FILING_KINDS = (AlertKind.NEW, AlertKind.INTRODUCED, AlertKind.FILING)
TO_GITHUB = Alert.destination.startswith(GITHUB_PREFIX)
FILES_AN_ISSUE = TO_GITHUB & Alert.kind.in_(FILING_KINDS)


class IssueState(StrEnum):
    """How far the filing of a finding has come. A finding is `linked` if its link is not the farm's issue."""

    UNFILED = "unfiled"
    WAITING = "waiting"
    FAILED = "failed"
    FILED = "filed"
    LINKED = "linked"


class IssueStatus(Struct):
    """Where a finding stands with the tracker."""

    finding: str
    state: IssueState
    repository: Annotated[str, Meta(description="Where it goes. Empty if no campaign names a place.")]
    url: Annotated[str, Meta(description="The finding's link.")]
    error: Annotated[str, Meta(description="Why the issue, or the latest comment on it, is not there.")] = ""
    next_attempt_at: datetime | None = None


def with_merged(session: Session, finding: Finding) -> list[Finding]:
    """Return a finding, and those that were merged into it. One issue stands for them all."""
    return [finding, *session.scalars(select(Finding).where(Finding.merged_into == finding.id))]


def github_campaigns(session: Session) -> dict[str, Destination]:
    """Return the GitHub destination of each campaign that has one, by the campaign's name."""
    campaigns = session.scalars(select(Campaign).order_by(Campaign.name))
    return {each.name: each.plan.github for each in campaigns if each.plan.github}


def _place_for(session: Session, finding: Finding) -> tuple[str, Destination] | None:
    """Return the campaign that files a finding: the one that found it, or else one that tests its engine."""
    places = github_campaigns(session)
    finder = select(Run.campaign).where(Run.id == finding.first_run_id, Run.campaign.in_(places))
    tests_it = exists().where(
        Run.campaign == Campaign.name, RunTarget.run_id == Run.id, RunTarget.engine == finding.engine
    )
    testers = select(Campaign.name).where(Campaign.name.in_(places), tests_it).order_by(Campaign.name)
    name = (session.scalar(finder) or session.scalar(testers)) if places else None
    return (name, places[name]) if name else None


def issue_status(session: Session, name: str) -> IssueStatus:
    finding = find(session, name)
    ids = [each.id for each in with_merged(session, finding)]
    place = _place_for(session, finding)
    repository = place[1].github.name if place and place[1].github else ""
    if not finding.link:
        # While automatic filing is held back, a person can still ask.
        under_way = (Alert.kind == AlertKind.FILING) | (Alert.attempts > 0)
        if not farm_row(session).alerts_paused:
            under_way |= Alert.due_at <= func.now()
        state, relevant = IssueState.UNFILED, FILES_AN_ISSUE & under_way
    elif count_rows(session, Issue.url == finding.link):
        state, relevant = IssueState.FILED, Alert.issue_id.is_not(None)
    else:
        return IssueStatus(finding.id, IssueState.LINKED, repository, finding.link)
    requests = select(Alert).where(Alert.finding_id.in_(ids), relevant)
    latest = session.scalar(requests.order_by(Alert.sent_at.desc().nulls_first(), Alert.id).limit(1))
    if latest is None:
        return IssueStatus(finding.id, state, repository, finding.link)
    if latest.sent_at:
        failed = latest.error and not finding.link
        return IssueStatus(
            finding.id, IssueState.FAILED if failed else state, repository, finding.link, latest.error
        )
    # A repository gets one request at a time, so another's failure holds this one up too.
    unsent = select(Alert).where(Alert.destination == latest.destination, Alert.sent_at.is_(None))
    failing = session.scalar(unsent.where(Alert.error != "").order_by(Alert.id).limit(1)) or latest
    state = state if finding.link else IssueState.WAITING
    return IssueStatus(finding.id, state, repository, finding.link, failing.error, failing.held_until)


def request_issue(session: Session, name: str, *, author: str = "") -> IssueStatus:
    """Have the coordinator file a finding, for a person. Asking again changes nothing."""
    finding = locked(session, name)
    status = issue_status(session, finding.id)
    if status.state is IssueState.FILED:
        return status
    if status.state is IssueState.LINKED:
        raise InputError(f"{finding.id} has a link already, {finding.link}. Remove it to file an issue.")
    if finding.state is FindingState.REJECTED:
        raise InputError(f"{finding.id} is rejected, so it is no bug to file.")
    if not (place := _place_for(session, finding)):
        raise InputError(
            f"no campaign that has tested {finding.engine} names a repository. Add github: to its file, "
            "and add the file again."
        )
    ids = [each.id for each in with_merged(session, finding)]
    asked = (Alert.finding_id.in_(ids), Alert.kind == AlertKind.FILING)
    if not count_rows(session, *asked, Alert.sent_at.is_(None)):
        campaign, destination = place
        subject = f"{finding.id} {session.scalar(select(Alert.id).where(*asked).order_by(Alert.id.desc()))}"
        request = Alert(
            destination=destination.url, kind=AlertKind.FILING, subject=subject, campaign=campaign
        )
        request.finding_id, request.note = finding.id, author
        session.add(request)
    return issue_status(session, finding.id)


def latest_change(session: Session, finding: Finding) -> Event | None:
    """Return the last change of state that the farm made to a finding."""
    changes = select(Event).where(Event.finding_id == finding.id, Event.action == Action.CHANGED)
    return session.scalar(changes.order_by(Event.id.desc()).limit(1))


def request_comments(session: Session, finding: Finding, **about: object) -> None:
    """Have a finding's fix or return told on each issue that the farm filed and that it links to."""
    links = {each.link for each in with_merged(session, finding)}
    issues = {each.url: each for each in session.scalars(select(Issue).where(Issue.url.in_(links)))}
    change = latest_change(session, finding) if issues else None
    if change is None or change.state not in (FindingState.FIXED, FindingState.REGRESSED):
        return
    for issue in issues.values():
        statement = insert(Alert).values(
            destination=issue.destination,
            kind=AlertKind(change.state.value),
            subject=f"event {change.id} on {issue.url}",
            campaign=issue.campaign,
            issue_id=issue.id,
            **about | {"finding_id": finding.id, "note": change.note},
        )
        session.execute(statement.on_conflict_do_nothing())


def is_filed_or_linked(session: Session, ids: list[str]) -> bool:
    """Say whether one of these findings has a link or has ever had an issue of the farm's."""
    linked = exists().where(Finding.id.in_(ids), Finding.link != "")
    return bool(session.scalar(select(or_(linked, exists().where(Issue.finding_id.in_(ids))))))
