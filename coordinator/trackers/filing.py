"""Decides what GitHub is asked for a row of the outbox, and stores the issue that it answers with.

These are the rules by which no finding is filed twice. The sender calls them under the outbox's lock.
"""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from ...corpus.findings import earlier_ids, find, note_history
from ...corpus.plan import AlertKind, Destination
from ...corpus.tables import TRIAGED, Action, Alert, Finding, FindingState, Issue
from ...corpus.triage import locked
from ...engine.errors import InputError
from .github_api import AccessCheck, NewComment, NewIssue, Post, Task
from .issue_texts import comment_body, issue_fields, issue_marker
from .issues import (
    FILES_AN_ISSUE,
    FILING_KINDS,
    github_campaigns,
    is_filed_or_linked,
    latest_change,
    request_comments,
    with_merged,
)

# An attempt looks for its marker from this long before it was first asked for. That allows for GitHub's
# clock, and for a database that was restored from last night's backup.
LOOK_BACK = timedelta(days=2)


class GitHubRequest(NamedTuple):
    """A task, and the destination whose address and token it needs."""

    title: str
    destination: Destination
    task: Task


def _destination(session: Session, alert: Alert) -> Destination:
    """Return the destination as a campaign has it now, so that taking it out of the file stops all posts."""
    places = github_campaigns(session)
    own = places.get(alert.campaign)
    for each in filter(None, (own, *places.values())):
        if each.url == alert.destination:
            return each
    if own and alert.issue_id:  # The repository may have a new name. Its issues keep their old addresses.
        return own
    raise InputError("no campaign names its repository any more")


def _unsent_filings(session: Session, ids: list[str]) -> list[Alert]:
    query = select(Alert).where(Alert.finding_id.in_(ids), FILES_AN_ISSUE, Alert.sent_at.is_(None))
    return list(session.scalars(query))


def must_wait(session: Session, alert: Alert) -> bool:
    """Say whether another repository may be getting the issue that this alert would file."""
    if alert.kind not in FILING_KINDS or not alert.finding_id:
        return False
    ids = [each.id for each in with_merged(session, find(session, alert.finding_id))]
    begun = [each for each in _unsent_filings(session, ids) if each.attempts]
    return bool(begun) and min(begun, key=lambda each: each.id).destination != alert.destination


def _is_wanted(session: Session, alert: Alert, finding: Finding, ids: list[str]) -> bool:
    if finding.link or finding.state is FindingState.REJECTED:
        return False
    if alert.kind is AlertKind.FILING:
        return True
    places = (each for each in github_campaigns(session).values() if each.url == alert.destination)
    allowed = any(alert.kind in each.kinds and finding.severity in each.severities for each in places)
    # The issue of a finding covers what is split from it, until a person asks for another.
    known = is_filed_or_linked(session, [*ids, *earlier_ids(session, finding)])
    return allowed and finding.state not in (*TRIAGED, FindingState.FIXED) and not known


def _new_issue(session: Session, alert: Alert, finding: Finding, to: Destination) -> NewIssue | None:
    assert to.github
    ids = [each.id for each in with_merged(session, finding)]
    wanted = _is_wanted(session, alert, finding, ids)
    # If an earlier attempt may have filed it, that issue is looked for even when none is wanted now.
    if not wanted and not alert.attempts:
        return None
    return NewIssue(
        markers=[issue_marker(each) for each in ids],
        since=min(each.created_at for each in (alert, *_unsent_filings(session, ids))) - LOOK_BACK,
        filed_before=list(session.scalars(select(Issue.api_url).where(Issue.finding_id.in_(ids)))),
        fields=issue_fields(session, finding, to.github.labels) if wanted else None,
    )


def github_request(session: Session, alert: Alert) -> GitHubRequest | None:
    """Return what GitHub is to be asked for an alert, or None if nothing is. Raise InputError to give up."""
    destination = _destination(session, alert)
    if not alert.finding_id:
        is_test = alert.kind is AlertKind.TEST
        return GitHubRequest("a check of access", destination, AccessCheck()) if is_test else None
    finding = find(session, alert.finding_id)
    if alert.issue_id:
        issue = session.get_one(Issue, alert.issue_id)
        comment = NewComment(
            issue.api_url, alert.created_at - LOOK_BACK, comment_body(session, alert, finding)
        )
        return GitHubRequest(f"a comment on {issue.url}", destination, comment)
    task = _new_issue(session, alert, finding, destination) if alert.kind in FILING_KINDS else None
    return task and GitHubRequest(f"the issue of {finding.id}", destination, task)


def record_issue(session: Session, alert_id: int, post: Post) -> None:
    """Store the issue that an alert was filed as, and make it the finding's link unless it has one."""
    alert = session.get(Alert, alert_id)
    if alert is None or not alert.finding_id:
        return
    finding = locked(session, alert.finding_id)
    if alert.sent_at:
        return
    issue = session.scalar(select(Issue).where(Issue.url == post.html_url))
    if issue is None:
        issue = Issue(finding_id=alert.finding_id, url=post.html_url, api_url=post.url)
        issue.campaign, issue.destination = alert.campaign, alert.destination
        session.add(issue)
    elif finding.link:
        return
    finding.link = finding.link or issue.url
    # A merged finding keeps its own issue, for when the merge is undone.
    asked_for = session.get_one(Finding, alert.finding_id)
    asked_for.link = asked_for.link or issue.url
    author = alert.note if alert.kind is AlertKind.FILING else f"campaign {alert.campaign}"
    note_history(session, asked_for, Action.MARKED, f"filed as {issue.url}", author=author)
    change = latest_change(session, finding)
    if change and change.state is finding.state and change.at > min(alert.created_at, post.created_at):
        request_comments(session, finding)  # It changed while we did not know of its issue.
