"""Words alerts, so that their reader can decide in two minutes."""

import re
from collections import Counter
from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

from sqlalchemy.orm import Session

from ...corpus.findings import find, witness_bundle
from ...corpus.plan import AlertKind
from ...corpus.tables import Alert, Finding
from ...corpus.versions import in_order
from ...engine.bundle import Bundle, Vote
from ...engine.errors import InputError
from ...engine.observation import Verdict
from ...reports.display import (
    consequence,
    printable,
    replay_command,
    show_observation,
    show_votes,
    shrinkage,
    telling_steps,
)
from ...toolbox.settings import settings

# More findings than this in one message are listed a line each.
MOST_IN_FULL = 3
MOST_STEPS = 20
LINE_LENGTH = 400

_HEADINGS = {
    AlertKind.NEW: "New finding",
    AlertKind.REGRESSED: "Regression",
    AlertKind.FIXED: "Fixed",
    AlertKind.MISSED: "Missed run",
    AlertKind.INCONCLUSIVE: "Inconclusive run",
    AlertKind.VARIANTS: "New variants of known findings",
}
# The first character of a mention, a tag, an entity, a link or a code fence.
_MARKUP = re.compile(r"@(?=[^\W\d])|<(?=[!@#/?&]|[^\W\d])|&(?=#?\w+;)|\](?=[(\[:])|:(?=//)|`(?=`)|www(?=\.)")


class Message(NamedTuple):
    title: str
    body: str


def inert(text: str) -> str:
    """One line from a witness or a build, with a zero-width space in whatever a chat service would act on."""
    line = printable(text[:LINE_LENGTH]) + ("…" if len(text) > LINE_LENGTH else "")
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", line)


def _link(path: str) -> list[str]:
    return [f"{settings().public_url}/{path}"] if settings().public_url else []


def _previous_version(finding: Finding) -> str:
    results = [each for each in in_order(finding.versions) if each.verdict is not Verdict.INCONCLUSIVE]
    versions = [each.version for each in results]
    place = versions.index(finding.failing_version) if finding.failing_version in versions else 0
    if not place:
        return "not checked"
    previous = results[place - 1]
    return f"{inert(previous.version)} {'fails too' if previous.verdict is Verdict.WITNESSED else 'passes'}"


def _votes(finding: Finding) -> str:
    votes = [Vote(vote.system, vote.sides_with) for vote in finding.votes]
    return " ".join(map(inert, show_votes(votes))) or "no votes"


def _witness(bundle: Bundle) -> list[str]:
    steps = [f"  {inert(step.text)}" for step in telling_steps(bundle.steps)]
    if len(steps) > MOST_STEPS:
        steps = [f"  ({len(steps) - MOST_STEPS} earlier steps)", *steps[-MOST_STEPS:]]
    mismatch = bundle.mismatch
    return [
        f"Expected, from {inert(bundle.reference.label)}: {inert(show_observation(mismatch.expected))}",
        f"Actual, from {inert(bundle.target.label)}: {inert(show_observation(mismatch.actual))}",
        *filter(None, [consequence(bundle)]),
        f"Witness ({mismatch.kind}, {shrinkage(bundle)}):",
        *steps,
    ]


def _headline(alert: Alert, finding: Finding) -> str:
    return f"{_HEADINGS[alert.kind]} {finding.id} in {inert(finding.engine)}: {inert(finding.title)}"


def _evidence(finding: Finding, bundle: Bundle) -> list[str]:
    return [
        *_witness(bundle),
        f"Previous version: {_previous_version(finding)}",
        f"Other engines: {_votes(finding)}",
        f"Replay: {printable(replay_command(bundle, finding.id))}",
    ]


def _in_full(session: Session, alert: Alert, finding: Finding) -> list[str]:
    lines = [_headline(alert, finding), *filter(None, [inert(alert.note)])]
    if alert.kind is not AlertKind.FIXED:
        try:
            lines += _evidence(finding, witness_bundle(session, finding.witness_id))
        except InputError as error:
            lines.append(inert(str(error)))
    return lines + _link(f"findings/{finding.id}")


def _about_run(alert: Alert) -> list[str]:
    heading = _HEADINGS[alert.kind] + (f" (run {alert.run_id})" if alert.run_id else "")
    lines = [heading, *map(inert, alert.note.splitlines())]
    return lines + _link(f"runs/{alert.run_id}") if alert.run_id else lines


def trial_message(campaign: str) -> Message:
    lines = [f"Alerts of the campaign {campaign} reach this destination.", *_link("")]
    return Message(f"Counterfarm {campaign}: test message", "\n".join(lines))


def compose(session: Session, alerts: Sequence[Alert]) -> Message:
    """One message for alerts of one campaign. However many they are, it names every finding."""
    if alerts[0].kind is AlertKind.TEST:
        return trial_message(alerts[0].campaign)
    findings = [(alert, find(session, alert.finding_id)) for alert in alerts if alert.finding_id]
    if len(findings) <= MOST_IN_FULL:
        parts = [_in_full(session, alert, finding) for alert, finding in findings]
    else:
        lines = (
            line
            for alert, each in findings
            for line in (_headline(alert, each), *_link(f"findings/{each.id}"))
        )
        parts = [[*lines, "Read one with: counterfarm findings show ID"]]
    parts += [_about_run(alert) for alert in alerts if not alert.finding_id]
    counts = Counter(alert.kind for alert in alerts)
    summary = ", ".join(f"{counts[kind]} {kind}" for kind in AlertKind if counts[kind])
    title = shorten(parts[0][0], 160, placeholder="…") if len(alerts) == 1 else summary
    return Message(f"Counterfarm {alerts[0].campaign}: {title}", "\n\n".join(map("\n".join, parts)))
