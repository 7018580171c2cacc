"""Finds the findings whose cause explains a witness, or is explained by it."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ..engine.model.cause import Cause, closest_explanation
from .tables import CLOSED, Finding, Identity


def live_causes(session: Session, engine: str, *conditions: ColumnElement[bool]) -> list[tuple[str, Cause]]:
    """Return the causes of an engine's findings, each with its finding's id.

    A fixed bug causes nothing, and a rejected one must not hide a witness that is merely like it.
    """
    query = select(Identity.finding_id, Identity.cause).join(Finding).order_by(Identity.id)
    rows = session.execute(
        query.where(
            Finding.engine == engine, Finding.state.not_in(CLOSED), Identity.cause.is_not(None)
        ).where(*conditions)
    )
    return [(finding, cause) for finding, cause in rows if cause]


def explaining_finding(session: Session, engine: str, cause: Cause, run_id: int | None) -> str:
    """Return the id of the finding in which a witness with a new identity belongs, or "" if there is none.

    A run meets the forms of a bug in any order, so a plainer witness may join a finding of its own run. In a
    later run it is news: it shows that more is broken than was known.
    """
    if explaining := closest_explanation(cause, live_causes(session, engine)):
        return explaining
    of_this_run = live_causes(session, engine, Finding.first_run_id == run_id) if run_id else []
    return min(((it.rank, finding) for finding, it in of_this_run if cause.explains(it)), default=((), ""))[1]
