"""Writes the issues and the comments that the farm posts. The first line of each is its marker."""

import re
from typing import Any

from sqlalchemy.orm import Session

from ...corpus.finding_reports import finding_report
from ...corpus.findings import readable_bundle
from ...corpus.origins import origin_of
from ...corpus.plan import AlertKind
from ...corpus.tables import Alert, Finding
from ...engine.model.bundle import short_hash
from ...engine.wording import clipped
from ...reports.ci import github_markdown as markdown
from ...reports.text.display import printable
from ...toolbox.settings import settings
from ..alerts.evidence import replay_line

# GitHub refuses more characters than these.
LONGEST_BODY = 65_536
LONGEST_TITLE = 256
LONGEST_NOTE = 2000

_MENTION = re.compile(r"(?<!\w)@")


def issue_marker(finding_id: str) -> str:
    return f"<!-- counterfarm finding {finding_id} -->"


def issue_fields(session: Session, finding: Finding, labels: tuple[str, ...]) -> dict[str, Any]:
    """Return the body of the request that files a finding."""
    opening = f"{issue_marker(finding.id)}\n\n"
    source = session.get(Finding, finding.split_from) if finding.split_from else None
    if source and source.link:
        opening += f"This was split from {markdown.link(f'finding {source.id}', source.link)}.\n\n"
    if origin := origin_of(session, finding):
        opening += f"{markdown.text(origin.text)}\n\n"
    report = finding_report(session, finding.id, limit=LONGEST_BODY - len(opening))
    title = clipped(_MENTION.sub("@\N{ZERO WIDTH SPACE}", report.title), LONGEST_TITLE - 1)
    return {"title": title, "body": opening + report.markdown, "labels": list(labels)}


def comment_body(session: Session, alert: Alert, finding: Finding) -> str:
    """Return the comment which says that a finding is fixed, or is back."""
    name, page = f"Finding {finding.id}", settings().page(f"findings/{finding.id}")
    named = markdown.link(name, page) if page else name
    news = "is fixed" if alert.kind is AlertKind.FIXED else "is back"
    parts = [
        f"<!-- counterfarm comment {short_hash([alert.id, alert.created_at.timestamp()])} -->",
        f"{named} **{news}**: {markdown.text(clipped(alert.note, LONGEST_NOTE).rstrip('.'))}.",
    ]
    if alert.witness_id and (bundle := readable_bundle(session, alert.witness_id)):
        command = printable(replay_line(session, alert, bundle))
        parts += ["To check it on the farm:", markdown.fenced(command, "sh")]
    return "\n\n".join(parts) + "\n"
