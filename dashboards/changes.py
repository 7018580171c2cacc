"""What a request may change. Forms and the API both come through here, and neither can name code or a URL."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy.orm import Session

from ..coordinator.leases.watched_seed import request_seed
from ..corpus import labels, triage
from ..corpus.bulk_triage import Decision, decide
from ..corpus.findings import find
from ..corpus.tables import Finding, FindingState
from .access import actor

Reason = Annotated[
    str | None,
    Meta(description="Needed for accepted and rejected. If not given, it stays while the state does."),
]
Link = Annotated[str, Meta(description="An http or https address, such as the upstream issue.")]
RemoveLink = Annotated[bool, Meta(description="Whether to remove the link, if no other is given.")]


class ChangeRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """A request to change the farm. Its fields are those of a form or of a JSON body."""


class Triage(ChangeRequest, kw_only=True):
    """A request to change one finding or many. What is not given stays as it is."""

    findings: Annotated[
        list[str], Meta(description=f"Their ids, at most {triage.MOST_AT_ONCE}.", examples=[["ID", "OTHER"]])
    ]
    revisions: Annotated[
        dict[str, int],
        Meta(description="By id, the revisions that you read. It is refused if one has changed."),
    ] = {}
    state: FindingState | None = None
    reason: Reason = None
    link: Link = ""
    remove_link: RemoveLink = False
    severity: Annotated[
        str | None,
        Meta(description=f"One of {', '.join(labels.SEVERITY_CHOICES)}. The last clears an override."),
    ] = None
    assignee: Annotated[
        str | None, Meta(description=f"Any name, or {labels.NOBODY} for no one.", examples=["Kim"])
    ] = None
    merge: Annotated[bool, Meta(description="Whether to merge them into the oldest, after the rest.")] = False

    def apply(self, session: Session) -> list[Finding]:
        chosen: dict[labels.Label, str | None] = {}
        if self.severity is not None:
            chosen[labels.SEVERITY] = labels.read_severity(self.severity)
        if self.assignee is not None:
            chosen[labels.ASSIGNEE] = labels.read_assignee(self.assignee)
        link = self.link or ("" if self.remove_link else None)
        decision = Decision(state=self.state, reason=self.reason, link=link, labels=chosen, merge=self.merge)
        return decide(session, self.findings, decision, revisions=self.revisions, author=actor())


class FindingChange(ChangeRequest, kw_only=True):
    """A request to change a finding."""

    revision: Annotated[
        int | None,
        Meta(description="The finding's revision as you read it. It is refused if that has changed."),
    ] = None

    def _refuse_if_outdated(self, session: Session, name: str) -> None:
        triage.refuse_if_outdated(session, name, triage.locked(session, name), self.revision)


class Mark(FindingChange, kw_only=True):
    """A request to set a finding's state."""

    state: FindingState
    reason: Reason = None
    link: Link = ""
    remove_link: RemoveLink = False

    def apply(self, session: Session, finding: str) -> str:
        fields = asdict(self)
        revision = fields.pop("revision")
        revisions = {} if revision is None else {finding: revision}
        return Triage(findings=[finding], revisions=revisions, **fields).apply(session)[0].id


class Merge(FindingChange, kw_only=True):
    """A request to merge a finding into another."""

    into: Annotated[str, Meta(description="The finding that takes this one's variants.")]

    def apply(self, session: Session, finding: str) -> str:
        now = triage.locked(session, finding)
        if self.revision is not None and now.id != finding and now is find(session, self.into):
            return now.id  # The first click of a double click has merged it.
        self._refuse_if_outdated(session, finding)
        return triage.merge(session, self.into, [finding], author=actor()).id


class Split(FindingChange, kw_only=True):
    """A request to move some of a finding's variants to a finding of their own."""

    variants: list[str]

    def apply(self, session: Session, finding: str) -> str:
        self._refuse_if_outdated(session, finding)
        return triage.split(session, finding, self.variants, author=actor()).id


class SeedRequest(ChangeRequest, kw_only=True):
    """A request to run one seed now."""

    target: Annotated[str, Meta(examples=["turso@latest"])]
    contract: Annotated[str, Meta(examples=["queries"])]
    reference: str = "sqlite"
    seed: Annotated[int | None, Meta(description="A random one if not given.")] = None

    def apply(self, session: Session) -> int:
        return request_seed(session, **asdict(self)).lease_id
