"""The commands that replay a witness on code from a campaign's repository.

They name a run, which keeps the commit. The witness names only a worker's checkout, which does not last.
"""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from ..engine.model.bundle import Bundle
from ..hunting.sides import is_published
from .tables import Run, RunTarget, VariantResult


def _line(session: Session, bundle: Bundle, *wanted: ColumnElement[bool]) -> str:
    if is_published(bundle.target.spec) and is_published(bundle.reference.spec):
        return ""
    built = select(Run.id).join(RunTarget).where(Run.commit != "", RunTarget.engine == bundle.target.engine)
    run_id = session.scalar(built.where(*wanted).order_by(Run.id.desc()).limit(1))
    return f"counterfarm replay {bundle.id} --run {run_id}" if run_id else ""


def replay_in_run(session: Session, bundle: Bundle, run_id: int | None) -> str:
    """Return the command for the commit that a run tested, or "" if the witness needs no checkout."""
    return _line(session, bundle, Run.id == run_id)


def replay_where_failing(session: Session, bundle: Bundle) -> str:
    """Return the command for the last commit that the witness failed on, or "" if it needs no checkout."""
    failed_on = select(VariantResult.version).where(VariantResult.witness_id == bundle.id)
    return _line(session, bundle, RunTarget.version.in_(failed_on))
