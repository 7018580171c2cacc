"""Keeps sign-ins in the database, so that signing out ends every copy of the cookie, on every dashboard."""

import hashlib
import secrets
import unicodedata
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ..corpus.tables.sign_ins import SignIn
from ..engine.errors import InputError

# A browser that is closed never signs out, so its sign-in has to end by itself.
LIFETIME = timedelta(days=30)
MAX_NAME_LENGTH = 80

_CURRENT = SignIn.created_at > func.now() - LIFETIME


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def checked_name(given: str) -> str:
    """Return a person's name on one line. It may be empty."""
    name = " ".join(given.split())
    if len(name) > MAX_NAME_LENGTH or "Cc" in map(unicodedata.category, name):
        raise InputError(f"a name has at most {MAX_NAME_LENGTH} characters, and no control character.")
    return name


def begin(session: Session, name: str) -> str:
    """Record a sign-in, and return the secret for its cookie."""
    secret = secrets.token_urlsafe(32)
    session.add(SignIn(digest=_digest(secret), name=checked_name(name)))
    session.execute(delete(SignIn).where(~_CURRENT))
    return secret


def name_of(session: Session, secret: str) -> str | None:
    """Return the name that was given at sign-in, which may be empty, or None if the sign-in has ended."""
    return session.scalar(select(SignIn.name).where(SignIn.digest == _digest(secret), _CURRENT))


def end(session: Session, secret: str) -> None:
    session.execute(delete(SignIn).where(SignIn.digest == _digest(secret)))
