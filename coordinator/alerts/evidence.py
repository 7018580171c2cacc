"""What an alert says of a finding besides its witness: its versions, its votes, and how to replay it."""

from sqlalchemy.orm import Session

from ...corpus.origins import origin_of
from ...corpus.replay_lines import replay_in_run
from ...corpus.tables import Alert, Finding
from ...corpus.versions import changes_in, in_order, release_number
from ...engine.model.bundle import Bundle, Vote
from ...engine.model.observation import Verdict
from ...reports.text.display import replay_command, show_votes


def votes_of(finding: Finding) -> list[str]:
    return show_votes([Vote(vote.system, vote.sides_with) for vote in finding.votes])


def releases_of(finding: Finding) -> list[str]:
    """Return a sentence for each change between releases, or else for the oldest release that fails too."""
    results = [each for each in in_order(finding.versions) if release_number(each.version)]
    lines = [
        f"{'Fixed' if before.verdict is Verdict.WITNESSED else 'Broke'} between {before.version} and"
        f" {after.version}."
        for before, after in changes_in(results)
    ]
    failing = [each.version for each in results if each.verdict is Verdict.WITNESSED]
    if not lines and len(failing) > 1:
        return [f"It fails as far back as {failing[0]}."]
    return lines


def later_evidence(session: Session, finding: Finding) -> list[str]:
    """Return all that votes and bisections have found out about a finding, as sentences."""
    session.flush()
    session.expire(finding, ["votes", "versions"])
    origin = origin_of(session, finding)
    return [*([origin.text] if origin and origin.culprit else []), *releases_of(finding), *votes_of(finding)]


def replay_line(session: Session, alert: Alert, bundle: Bundle) -> str:
    """Return the command that replays an alert's witness on the version that the alert speaks of."""
    in_run = replay_in_run(session, bundle, alert.run_id)
    return in_run or replay_command(bundle, bundle.id, target=alert.passes_on)
