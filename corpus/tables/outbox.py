"""Alerts, written in the transaction that caused them and sent afterwards."""

from datetime import datetime

from sqlalchemy import DateTime, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from ..plan import AlertKind
from .base import Base, Count, Flag, Names, Note, Now, Prose, Serial


class Alert(Base):
    """One event to report to one destination. Sent rows stay, so that it is never reported twice."""

    __tablename__ = "outbox"
    __table_args__ = (
        UniqueConstraint("destination", "kind", "subject"),
        Index("outbox_unsent", "due_at", postgresql_where=text("sent_at IS NULL")),
        Index("outbox_outdated", "run_id", postgresql_where=text("outdated_evidence IS NOT NULL")),
    )

    id: Mapped[Serial]
    destination: Mapped[str]  # May hold a secret.
    kind: Mapped[AlertKind]
    subject: Mapped[str]
    campaign: Mapped[str]
    run_id: Mapped[int | None]
    finding_id: Mapped[str | None] = mapped_column(ForeignKey("findings.id"), index=True)
    issue_id: Mapped[int | None] = mapped_column(ForeignKey("issues.id"))  # For a comment on GitHub.
    # The witness that it speaks of, with its title, and the version on which that failed or passed.
    witness_id: Mapped[str | None] = mapped_column(ForeignKey("witnesses.id"), index=True)
    title: Mapped[Note]
    version: Mapped[Note]
    passes_on: Mapped[Note]  # For a fix, the spec on which the witness passes.
    note: Mapped[Note]
    # What it left with, once a vote or a bisection has ended since. Its follow-up clears this.
    outdated_evidence: Mapped[list[str] | None] = mapped_column(ARRAY(Prose))
    created_at: Mapped[Now]
    due_at: Mapped[Now]
    held_until: Mapped[datetime | None]  # While it is being sent, and between attempts.
    attempts: Mapped[Count]
    error: Mapped[Note]
    # Hashes of the recipients within the destination that must not get it again.
    reached: Mapped[Names]
    # The attempts that count against the daily cap. Alerts of one message share each time.
    counted_at: Mapped[list[datetime]] = mapped_column(ARRAY(DateTime(timezone=True)), server_default="{}")
    unanswered: Mapped[Flag]  # A recipient got the request and gave no answer, so it may not have arrived.
    sent_at: Mapped[datetime | None] = mapped_column(index=True)  # Alerts of one message share it.
