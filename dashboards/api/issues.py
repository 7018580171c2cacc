"""The routes that file a finding in its campaign's tracker. A docstring here is public."""

from ...coordinator.trackers.issues import IssueStatus, issue_status, request_issue
from ..access import actor
from ..incoming import farm
from ..queries.findings import current_finding
from .routing import route


@route("GET", "/findings/<id>/issue")
def get_issue(id: str) -> IssueStatus:
    """How far the filing of a finding on GitHub has come."""
    return issue_status(farm(), current_finding(farm(), id).id)


@route("POST", "/findings/<id>/issue", status=202)
def file_issue(id: str) -> IssueStatus:
    """Have a finding filed in the repository that its campaign's file names. Asking again files no other."""
    return request_issue(farm(), current_finding(farm(), id).id, author=actor())
