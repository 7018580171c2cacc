"""What a request may change. Forms and the API both come through here, and neither can name code or a URL."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy.orm import Session

from ..coordinator.leases.watched_seed import request_seed
from ..corpus import triage
from ..corpus.tables import FindingState

# The token is shared, so the history cannot name a person.
AUTHOR = "dashboard"


class ChangeRequest(Struct, kw_only=True, forbid_unknown_fields=True):
    """A request to change the farm. Its fields are those of a form or of a JSON body."""


class Mark(ChangeRequest, kw_only=True):
    """A request to set a finding's state."""

    state: FindingState
    reason: Annotated[str, Meta(description="Needed for accepted and rejected.")] = ""
    link: Annotated[str, Meta(description="An http or https address, such as the upstream issue.")] = ""

    def apply(self, session: Session, finding: str) -> str:
        return triage.mark(session, finding, self.state, reason=self.reason, link=self.link, author=AUTHOR).id


class Merge(ChangeRequest, kw_only=True):
    """A request to merge a finding into another."""

    into: Annotated[str, Meta(description="The finding that takes this one's variants.")]

    def apply(self, session: Session, finding: str) -> str:
        return triage.merge(session, self.into, [finding], author=AUTHOR).id


class Split(ChangeRequest, kw_only=True):
    """A request to move some of a finding's variants to a finding of their own."""

    variants: list[str]

    def apply(self, session: Session, finding: str) -> str:
        return triage.split(session, finding, self.variants, author=AUTHOR).id


class SeedRequest(ChangeRequest, kw_only=True):
    """A request to run one seed now."""

    target: Annotated[str, Meta(examples=["turso@latest"])]
    contract: Annotated[str, Meta(examples=["queries"])]
    reference: str = "sqlite"
    seed: Annotated[int | None, Meta(description="A random one if not given.")] = None

    def apply(self, session: Session) -> int:
        return request_seed(session, **asdict(self)).lease_id
