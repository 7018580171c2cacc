"""Takes a new finding from its discovery to its alert, by way of its base and a bisection by commit."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby

from sqlalchemy import ColumnElement, any_, exists, func, select
from sqlalchemy.orm import Session

from ...corpus.findings import find, lock_findings, variants_of
from ...corpus.histories import was_tried
from ...corpus.origins import derive_origin
from ...corpus.summary import counted_variants
from ...corpus.tables import (
    UNFINISHED,
    Finding,
    Lease,
    LeaseKind,
    Origin,
    OriginStage,
    Run,
    RunState,
    RunTarget,
)
from ...engine.model.observation import Verdict
from ..alerts.outbox import announce_finding
from .finding_leases import add_follow_ups, add_leases, base_problem

# All that one commit broke is one alert, which waits for the run's end, but no longer than a night.
LONGEST_HOLD = timedelta(hours=8)
# After the run's end it waits this long for the bisections. Those that take longer are followed up.
BISECTION_WAIT = timedelta(minutes=10)


def take_up_new(session: Session, target: RunTarget, names: Sequence[str]) -> None:
    """Begin the work on new findings. If the target has a base, their alerts wait for its verdict."""
    add_follow_ups(session, target, names)
    if not (names and target.base):
        return
    base, untried = target.base.version, []
    for finding in (session.get_one(Finding, name) for name in names):
        session.merge(
            Origin(
                finding_id=finding.id,
                target_id=target.id,
                version=target.version,
                base=base,
                stage=OriginStage.COMPARING,
            )
        )
        variants = counted_variants(variants_of(session, finding))
        derive_origin(session, finding, variants)
        if not all(was_tried(variant, base) for variant in variants):
            untried.append(finding.id)
    if target.verdict is None and not base_problem(session, target):
        add_leases(session, target, LeaseKind.HISTORY, untried, base)


def _why_no_verdict(session: Session, target: RunTarget, origin: Origin) -> str:
    results = session.get_one(Finding, origin.finding_id).versions
    note = next((result.note for result in results if result.version == origin.base), "")
    return note or base_problem(session, target) or "the run ended before it was tried"


def _tell(session: Session, target: RunTarget, origin: Origin) -> None:
    """Alert the campaign that found it, and then the others that are testing the same version."""
    origin.stage = OriginStage.TOLD
    alike = select(RunTarget).where(
        RunTarget.engine == target.engine, RunTarget.version == target.version, RunTarget.verdict.is_(None)
    )
    for each in (target, *session.scalars(alike.where(RunTarget.run_id != target.run_id))):
        announce_finding(session, each, find(session, origin.finding_id))


def _advance(session: Session, target: RunTarget, origins: Sequence[Origin]) -> None:
    can_bisect = target.run.plan.bisect and target.base is not None and bool(target.base.commit)
    to_bisect = []
    for origin in origins:
        if origin.verdict is Verdict.INCONCLUSIVE:
            origin.note = _why_no_verdict(session, target, origin)
        if can_bisect and origin.stage is OriginStage.COMPARING and origin.verdict is Verdict.NO_WITNESS:
            origin.stage = OriginStage.HELD
            to_bisect.append(origin.finding_id)
        else:
            _tell(session, target, origin)
    add_leases(session, target, LeaseKind.BISECT_COMMITS, to_bisect)


def _is_compared() -> ColumnElement[bool]:
    trying = exists().where(
        Lease.target_id == Origin.target_id,
        Lease.state.in_(UNFINISHED),
        Lease.version == Origin.base,
        Origin.finding_id == any_(Lease.findings),
    )
    return (Origin.stage == OriginStage.COMPARING) & ~trying


def _is_released() -> ColumnElement[bool]:
    """Return the condition that a held finding waits no longer. A run's held findings leave together."""
    bisecting = (
        select(RunTarget.run_id)
        .join(Lease)
        .where(Lease.kind == LeaseKind.BISECT_COMMITS, Lease.state.in_(UNFINISHED))
        .correlate(None)
    )
    long_held = (
        select(RunTarget.run_id)
        .join(Origin)
        .where(Origin.stage == OriginStage.HELD, Origin.created_at < func.now() - LONGEST_HOLD)
        .correlate(None)
    )
    waited = Run.id.not_in(bisecting) | (Run.finished_at < func.now() - BISECTION_WAIT)
    return (Origin.stage == OriginStage.HELD) & (
        ((Run.state == RunState.FINISHED) & waited) | Run.id.in_(long_held)
    )


def _advance_where(session: Session, ready: ColumnElement[bool]) -> None:
    query = (
        select(RunTarget, Origin).join(Origin).join(Run).where(ready).order_by(RunTarget.engine, RunTarget.id)
    )
    engines = session.scalars(query.with_only_columns(RunTarget.engine).order_by(None).distinct()).all()
    if not engines:
        return
    for engine in sorted(engines):
        lock_findings(session, engine)
    session.flush()
    session.expire_all()  # A worker may have changed them while we waited.
    rows = session.execute(query.where(RunTarget.engine.in_(engines))).all()
    for target, group in groupby(rows, lambda row: row[0]):
        _advance(session, target, [origin for _, origin in group])


def advance_origins(session: Session) -> None:
    """Bisect or announce the new findings whose base has answered, or has failed to."""
    if session.scalar(select(exists().where(Origin.stage != OriginStage.TOLD))):
        _advance_where(session, _is_compared())
        _advance_where(session, _is_released())
