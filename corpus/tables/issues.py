"""The issues that the farm has filed in a tracker."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from .base import Base, Now, Serial


class Issue(Base):
    """An issue that GitHub is known to have. Until then, the request to file it is a row of the outbox."""

    __tablename__ = "issues"

    id: Mapped[Serial]
    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), index=True)
    campaign: Mapped[str]
    destination: Mapped[str]
    url: Mapped[str] = mapped_column(index=True)  # Its page. Findings with this link get comments there.
    api_url: Mapped[str]
    created_at: Mapped[Now]
