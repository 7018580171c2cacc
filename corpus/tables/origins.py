"""What is known of when a new finding's bug came in: its verdict on a base, and the commit that broke it."""

from enum import StrEnum

from msgspec import Struct
from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ...engine.model.observation import Verdict
from .base import Base, Note, Now, Stored


class Baseline(Struct, frozen=True):
    """A campaign's `base`, as one target of one run has pinned it.

    `version` names it among the verdicts. It is opened as `spec`, in a checkout of `commit` if there is one.
    """

    version: str
    spec: str = ""
    commit: str = ""
    problem: str = ""  # Why it cannot be run.


class Culprit(Struct, frozen=True):
    """The end of a bisection by commit: the witness passes on `before`, and fails on `commit`.

    `unjudged` counts the commits between them. Any of those may have brought the bug instead.
    """

    before: str
    commit: str
    subject: str
    unjudged: int = 0


class OriginStage(StrEnum):
    """How near a new finding is to its alert."""

    COMPARING = "comparing"
    HELD = "held"  # It waits for its bisection, and for whatever else the same commit broke.
    TOLD = "told"


class Origin(Base):
    """A finding's comparison with the base of the run that found it. `corpus.summary` derives `verdict`."""

    __tablename__ = "origins"
    __table_args__ = (Index("origins_waiting", "target_id", postgresql_where=text("stage <> 'told'")),)

    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), primary_key=True)
    target_id: Mapped[int] = mapped_column(ForeignKey("run_targets.id", ondelete="CASCADE"))
    version: Mapped[str]  # The one on which it was found.
    base: Mapped[str]
    verdict: Mapped[Verdict] = mapped_column(default=Verdict.INCONCLUSIVE)
    note: Mapped[Note]  # Why the base gave no verdict.
    culprit: Mapped[Culprit | None] = mapped_column(Stored(Culprit))
    stage: Mapped[OriginStage] = mapped_column(default=OriginStage.COMPARING)
    created_at: Mapped[Now]
