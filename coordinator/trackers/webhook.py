"""The JSON that a signed webhook gets for an alert. Its published schema is made from these structs."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import select
from sqlalchemy.orm import Session

from ...corpus.findings import find, readable_bundle
from ...corpus.origins import FindingOrigin, origin_of
from ...corpus.plan import MESSAGE_KINDS, AlertKind
from ...corpus.tables import Alert, Finding, FindingState
from ...corpus.versions import in_order
from ...engine.compare.severity import Severity
from ...engine.model.bundle import Bundle, digest_of
from ...engine.model.observation import Kind, Verdict
from ...reports.text.display import printable, show_observation
from ...reports.text.transcript import as_text, witness_lines
from ...toolbox.settings import settings
from ..alerts.evidence import replay_line

_ID_DIGITS = 32
_FINDING_ID = re.compile(r"\b[0-9a-f]{12}\b")
_TYPES = [kind.value for kind in (*MESSAGE_KINDS, AlertKind.TEST)]


def _about(description: str) -> Meta:
    return Meta(description=description)


class WitnessData(Struct):
    """The witness that the alert speaks of, as text for people."""

    id: str
    reference: Annotated[str, _about("The system that was trusted, with its version.")]
    target: Annotated[str, _about("The system on which the witness failed, with its version.")]
    steps: Annotated[list[str], _about("What the target received. The last step is the one that differs.")]
    expected: str
    actual: str


class VersionData(Struct):
    """A finding's verdict on one version."""

    version: str
    verdict: Verdict


class VoteData(Struct):
    """What another engine answered to the witness."""

    system: str
    sides_with: Annotated[str, _about("reference, target or neither.")]


class FindingSummary(Struct):
    """A finding, as it is when the event is sent."""

    id: str
    title: str
    severity: Severity
    state: FindingState
    kind: Kind
    engine: str
    url: Annotated[str | None, _about("Its page, if the dashboard's address is known.")]
    link: Annotated[str | None, _about("Its issue in a tracker, if it has one.")]


class FindingData(FindingSummary):
    """A finding with its evidence."""

    version: Annotated[
        str, _about("The version on which it failed, or for a fix the one on which it passed.")
    ]
    replay: Annotated[str | None, _about("A command that replays the witness on that version.")]
    witness: Annotated[WitnessData | None, _about("Null only if the stored witness is damaged.")]
    versions: Annotated[list[VersionData], _about("The oldest first.")]
    votes: list[VoteData]
    origin: Annotated[FindingOrigin | None, _about("Null if the run that found it had no base.")]


class RunData(Struct):
    """The run that raised the alert."""

    id: int
    url: str | None


class EventData(Struct):
    """What an event is about."""

    campaign: str
    note: Annotated[str, _about("What happened, in words for people. It may be empty.")]
    run: RunData | None
    finding: Annotated[FindingData | None, _about("Null for an alert about a run, and for a test.")]
    mentioned: Annotated[list[FindingSummary], _about("The other findings that the note names.")]


class WebhookEvent(Struct):
    """One alert of Counterfarm. Format 1 may gain keys, types and other choices, and loses none."""

    format: Literal[1]
    id: Annotated[str, _about("The same in every attempt, and in the header webhook-id.")]
    type: Annotated[str, Meta(description="The kind of alert.", extra_json_schema={"enum": _TYPES})]
    timestamp: Annotated[datetime, Meta(tz=True, description="When it happened, not when it was sent.")]
    data: EventData


class WebhookRequest(NamedTuple):
    """An event to send, and the `${NAME}` of the secret that signs it."""

    title: str
    id: str
    body: bytes
    secret: str


def webhook_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(WebhookEvent)}


def _summary(finding: Finding) -> dict[str, Any]:
    same = {name: getattr(finding, name) for name in ("id", "title", "severity", "state", "kind", "engine")}
    return same | {"url": settings().page(f"findings/{finding.id}"), "link": finding.link or None}


def _witness(bundle: Bundle) -> WitnessData:
    return WitnessData(
        id=bundle.id,
        reference=printable(bundle.reference.label),
        target=printable(bundle.target.label),
        steps=list(as_text(witness_lines(bundle))),
        expected=show_observation(bundle.mismatch.expected),
        actual=show_observation(bundle.mismatch.actual),
    )


def _finding(session: Session, alert: Alert, finding: Finding) -> FindingData:
    bundle = readable_bundle(session, alert.witness_id or finding.witness_id)
    summary: dict[str, Any] = _summary(finding) | {"title": alert.title or finding.title}
    return FindingData(
        **summary,
        version=alert.version or finding.failing_version,
        replay=bundle and printable(replay_line(session, alert, bundle)),
        witness=bundle and _witness(bundle),
        versions=[VersionData(each.version, each.verdict) for each in in_order(finding.versions)],
        votes=[VoteData(each.system, each.sides_with) for each in finding.votes],
        origin=origin_of(session, finding),
    )


def webhook_request(session: Session, alert: Alert, secret: str) -> WebhookRequest:
    finding = find(session, alert.finding_id) if alert.finding_id else None
    named = set(_FINDING_ID.findall(alert.note)) - {alert.finding_id}
    mentioned = session.scalars(select(Finding).where(Finding.id.in_(named)).order_by(Finding.id))
    data = EventData(
        campaign=alert.campaign,
        note=alert.note,
        run=RunData(alert.run_id, settings().page(f"runs/{alert.run_id}")) if alert.run_id else None,
        finding=finding and _finding(session, alert, finding),
        mentioned=[FindingSummary(**_summary(each)) for each in mentioned],
    )
    time = alert.created_at.astimezone(UTC)
    # The time keeps apart the events of two farms, whose rows have the same numbers.
    event_id = f"msg_{digest_of([alert.id, time.isoformat()])[-_ID_DIGITS:]}"
    body = msgspec.json.encode(WebhookEvent(1, event_id, alert.kind.value, time, data))
    return WebhookRequest(f"the {alert.kind} event {event_id}", event_id, body, secret)
