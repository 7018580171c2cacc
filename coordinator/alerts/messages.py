"""Writes the text of alerts, in several lengths so that each service gets the longest that it takes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy.orm import Session

from ...corpus.findings import find, witness_bundle
from ...corpus.plan import AlertKind
from ...corpus.tables import Alert, Finding
from ...corpus.versions import in_order
from ...engine.errors import InputError
from ...engine.model.bundle import Bundle, Vote
from ...engine.model.observation import Verdict
from ...reports.text.display import (
    consequence,
    printable,
    replay_command,
    show_observation,
    show_votes,
    shrinkage,
    side_names,
)
from ...reports.text.transcript import as_text, witness_lines
from ...toolbox.settings import settings

if TYPE_CHECKING:
    from apprise import NotifyBase

# More findings than this in one message are listed a line each.
MOST_IN_FULL = 3
LINE_LENGTH = 400
TITLE_LENGTH = 160
# Title and body together fit one message of Discord, whose limit is among the lowest of the chat services.
USUAL_LENGTH = 2000
# Room for the markup and the separator that Apprise puts around a title.
TITLE_MARKUP_LENGTH = 32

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

# Only the farm's own links match: `inert` breaks those in any other text.
_LINK = re.compile(r"https?://\S+")


class Message(NamedTuple):
    """The text of an alert.

    `body` fits the usual chat service, and `wordings` has every length of it, longest first.
    """

    title: str
    body: str
    wordings: tuple[str, ...] = ()


def inert(text: str) -> str:
    """Make one line of untrusted text safe for a chat service, and cut it to LINE_LENGTH.

    A zero-width space breaks whatever the service would act on, such as `@everyone` or a link.
    """
    return _whole(text[:LINE_LENGTH]) + ("…" if len(text) > LINE_LENGTH else "")


def _whole(text: str) -> str:
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable(text))


def _link(path: str) -> list[str]:
    return [f"{settings().public_url}/{path}"] if settings().public_url else []


def _previous_version(finding: Finding, version: str) -> str:
    results = [each for each in in_order(finding.versions) if each.verdict is not Verdict.INCONCLUSIVE]
    versions = [each.version for each in results]
    place = versions.index(version) if version in versions else 0
    if not place:
        return "not checked"
    previous = results[place - 1]
    return f"{inert(previous.version)} {'fails too' if previous.verdict is Verdict.WITNESSED else 'passes'}"


def _votes(finding: Finding) -> str:
    votes = [Vote(vote.system, vote.sides_with) for vote in finding.votes]
    return " ".join(map(inert, show_votes(votes))) or "no votes"


def _witness(bundle: Bundle, with_steps: bool) -> list[str]:
    """Return both answers, and all of the steps or none: a part of them would not show the bug."""
    steps = [f"  {_whole(part)}" for text in as_text(witness_lines(bundle)) for part in text.split("\n")]
    mismatch = bundle.mismatch
    reference, target = side_names(bundle.reference, bundle.target)
    return [
        f"Expected, from {inert(reference)}: {inert(show_observation(mismatch.expected))}",
        f"Actual, from {inert(target)}: {inert(show_observation(mismatch.actual))}",
        *filter(None, [consequence(bundle)]),
        f"Witness ({mismatch.kind}, {shrinkage(bundle)}):",
        *(steps if with_steps else [f"  Its {len(steps):,} lines do not fit this message."]),
    ]


def _headline(alert: Alert, finding: Finding) -> str:
    title = alert.title or finding.title
    return f"{_HEADINGS[alert.kind]} {finding.id} in {inert(finding.engine)}: {inert(title)}"


def _evidence(alert: Alert, finding: Finding, bundle: Bundle, with_steps: bool) -> list[str]:
    """Return what the alert's own witness shows. It is replayed by its id, since a finding's changes."""
    if alert.kind is AlertKind.FIXED:
        command = replay_command(bundle, bundle.id, target=alert.passes_on)
        return [f"Replay, which no longer fails: {printable(command)}"] if alert.passes_on else []
    return [
        *_witness(bundle, with_steps),
        f"Previous version: {_previous_version(finding, alert.version or finding.failing_version)}",
        f"Other engines: {_votes(finding)}",
        f"Replay: {printable(replay_command(bundle, bundle.id))}",
    ]


def _in_full(session: Session, alert: Alert, finding: Finding, with_steps: bool) -> list[str]:
    lines = [_headline(alert, finding), *filter(None, [inert(alert.note)])]
    try:
        bundle = witness_bundle(session, alert.witness_id or finding.witness_id)
        lines += _evidence(alert, finding, bundle, with_steps)
    except InputError as error:
        lines.append(inert(str(error)))
    return lines + _link(f"findings/{finding.id}")


def _run_heading(alert: Alert) -> str:
    return _HEADINGS[alert.kind] + (f" (run {alert.run_id})" if alert.run_id else "")


def _about_run(alert: Alert, most_lines: int | None = None) -> list[str]:
    notes = alert.note.splitlines()
    lines = [_run_heading(alert), *map(inert, notes[:most_lines])]
    if most_lines is not None and len(notes) > most_lines:
        lines.append(f"… and {len(notes) - most_lines:,} more lines")
    return lines + _link(f"runs/{alert.run_id}") if alert.run_id else lines


def sample_message(campaign: str) -> Message:
    """Return the message with which a user tests a campaign's destinations."""
    lines = [f"Alerts of the campaign {campaign} reach this destination.", *_link("")]
    return Message(f"Counterfarm {campaign}: test message", "\n".join(lines))


def _joined(parts: Sequence[list[str]]) -> str:
    return "\n\n".join(map("\n".join, parts))


def _wordings(session: Session, findings: list[tuple[Alert, Finding]], runs: list[Alert]) -> Iterator[str]:
    """Yield ever shorter bodies. Each says what it leaves out."""
    about_runs = [_about_run(alert) for alert in runs]
    if len(findings) <= MOST_IN_FULL:
        for with_steps in (True, False):
            yield _joined([*(_in_full(session, *pair, with_steps) for pair in findings), *about_runs])
    listed = [[_headline(alert, each), *_link(f"findings/{each.id}")] for alert, each in findings]
    advice = [["Read one with: counterfarm findings show ID"]] if findings else []
    yield _joined([*listed, *advice, *about_runs])
    # Notices of runs come first here, because no list of findings shows that a run went wrong.
    entries = [*(_about_run(alert, most_lines=1) for alert in runs), *listed]
    yield _joined([*entries, *advice])
    kept = len(entries)
    while kept := kept * 3 // 4:
        rest = [f"… and {len(entries) - kept:,} more. See counterfarm findings list.", *_link("")]
        yield _joined([*entries[:kept], rest])


def compose(session: Session, alerts: Sequence[Alert]) -> Message:
    """Return one message for alerts of one campaign, however many they are."""
    first = alerts[0]
    if first.kind is AlertKind.TEST:
        return sample_message(first.campaign)
    findings = [(alert, find(session, alert.finding_id)) for alert in alerts if alert.finding_id]
    counts = Counter(alert.kind for alert in alerts)
    summary = ", ".join(f"{counts[kind]} {kind}" for kind in AlertKind if counts[kind])
    heading, place = summary, ""
    if len(alerts) == 1 and findings:
        heading, place = _headline(*findings[0]), f"findings/{findings[0][1].id}"
    elif len(alerts) == 1:
        heading, place = _run_heading(first), f"runs/{first.run_id}" if first.run_id else ""
    title = f"Counterfarm {first.campaign}: {shorten(heading, TITLE_LENGTH, placeholder='…')}"
    runs = [alert for alert in alerts if not alert.finding_id]
    wordings = (*_wordings(session, findings, runs), "\n".join([summary, *_link(place)]))
    room = USUAL_LENGTH - len(title) - TITLE_MARKUP_LENGTH
    return Message(title, next((body for body in wordings if len(body) <= room), wordings[-1]), wordings)


def in_one_part(message: Message, service: "NotifyBase") -> dict[str, Any]:
    """Return the arguments of Apprise's `notify` for the longest wording that the service takes unsplit."""
    from apprise import NotifyFormat
    from apprise.conversion import convert_between, text_to_markdown

    wanted = service.resolve_format(NotifyFormat.TEXT)
    # Apprise would escape the links too, so Markdown is escaped here.
    given = NotifyFormat.MARKDOWN if wanted is NotifyFormat.MARKDOWN else NotifyFormat.TEXT

    def escaped(text: str) -> str:
        if given is NotifyFormat.TEXT:
            return text
        return "\n".join(
            line if _LINK.fullmatch(line) else text_to_markdown(line) for line in text.split("\n")
        )

    def length(text: str) -> int:
        converted = convert_between(given, wanted, text)
        return max(len(converted), len(service.dialect_convert(converted, wanted)))

    title_in_body = service.title_maxlen <= 0
    title = escaped(message.title) if title_in_body else message.title
    room = service.body_maxlen - TITLE_MARKUP_LENGTH
    if title_in_body or service.overflow_amalgamate_title:
        room -= length(title)
    bodies = [escaped(body) for body in message.wordings or [message.body]]
    body = next((body for body in bodies if length(body) <= room), None)
    if body is None:  # It is as short as an SMS, so the link matters more than the title.
        title, body = "", bodies[-1]
    return {"title": title, "body": body, "body_format": given}
