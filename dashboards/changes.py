"""What a request may change. Forms and the API both come through here, and neither can name code or a URL."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy.orm import Session

from ..coordinator.leases.watched_seed import request_seed
from ..corpus import triage
from ..corpus.findings import find
from ..corpus.tables import FindingState
from ..engine.errors import InputError
from .access import actor


class ChangeRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """A request to change the farm. Its fields are those of a form or of a JSON body."""


class FindingChange(ChangeRequest, kw_only=True):
    """A request to change a finding."""

    revision: Annotated[
        int | None,
        Meta(description="The finding's revision as you read it. It is refused if that has changed."),
    ] = None

    def _refuse_if_outdated(self, session: Session, name: str) -> None:
        finding = triage.locked(session, name)
        if self.revision not in (None, triage.revision_of(session, finding)):
            what = "has changed" if finding.id == name.lower() else f"has become part of {finding.id}"
            raise InputError(
                f"{name} {what} since you opened it, so nothing was saved. Check it and try again."
            )


class Mark(FindingChange, kw_only=True):
    """A request to set a finding's state."""

    state: FindingState
    reason: Annotated[
        str | None,
        Meta(description="Needed for accepted and rejected. If not given, it stays while the state does."),
    ] = None
    link: Annotated[str, Meta(description="An http or https address, such as the upstream issue.")] = ""
    remove_link: Annotated[bool, Meta(description="Whether to remove the link, if no other is given.")] = (
        False
    )

    def apply(self, session: Session, finding: str) -> str:
        link = self.link or ("" if self.remove_link else None)
        now = triage.locked(session, finding)
        asked = (finding, self.state, triage.tidied(self.reason), triage.tidied(link))
        if asked != (now.id, now.state, now.reason, now.link):  # A double click asks for what is there.
            self._refuse_if_outdated(session, finding)
        return triage.mark(session, finding, self.state, reason=self.reason, link=link, author=actor()).id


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
