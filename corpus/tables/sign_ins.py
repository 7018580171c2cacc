"""The table of the browsers that are signed in to the dashboard."""

from sqlalchemy.orm import Mapped

from .base import Base, Key, Note, Now


class SignIn(Base):
    """One browser's sign-in. Its cookie holds a secret, of which only the SHA-256 is stored."""

    __tablename__ = "sign_ins"

    digest: Mapped[Key]
    name: Mapped[Note]
    created_at: Mapped[Now]
