"""Runs, and how far each has come."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, Select, func, select, true, union_all
from sqlalchemy.orm import Session, selectinload

from ...coordinator.campaigns.control import OWN_RUN
from ...corpus.tables import NOT_MERGED, Campaign, ContractTally, Finding, Phase, Run, RunState, RunTarget
from ...engine.model.observation import Verdict
from .paging import PAGE_SIZE, PageNumber, Paging
from .rows import copied, or_404

SearchDone = Annotated[
    bool | None,
    Meta(description="Whether the search was done, whatever the verdict. If not, `reason` says why."),
]


class RunFilter(Struct, kw_only=True):
    """The query parameters that select the runs of one campaign, or of all."""

    campaign: Annotated[str, Meta(max_length=200)] = ""
    page: PageNumber = 1


class TargetProgress(Struct):
    """How far one target of a run has come."""

    label: str
    phase: Phase
    verdict: Verdict | None
    search_done: SearchDone
    reason: str
    seeds_done: int
    seeds_total: int
    traces: int
    operations: int
    progress: Annotated[float, Meta(description="The share of its seeds or its time that is spent, 0 to 1.")]


class RunSummary(Struct):
    """A run, with the progress of its targets."""

    id: int
    campaign: str
    state: RunState
    verdict: Verdict | None
    search_done: SearchDone
    reason: str
    commit: str
    timezone: Annotated[str, Meta(description="The zone of its campaign, in which pages show its times.")]
    started_at: datetime
    stopped_at: datetime | None
    finished_at: datetime | None
    seeds_done: int
    seeds_total: int
    new_findings: int
    targets: list[TargetProgress]


class RunPage(Struct):
    """One page of the runs that match a filter, newest first."""

    runs: list[RunSummary]
    paging: Paging


def _progress(run: Run, target: RunTarget) -> float:
    shares = [0.0]
    if target.end_seed is not None and target.seeds_total:
        shares.append(target.seeds_done / target.seeds_total)
    if target.deadline and run.plan.budget_seconds:
        left = target.deadline - (run.stopped_at or run.finished_at or datetime.now(UTC))
        shares.append(1 - left.total_seconds() / run.plan.budget_seconds)
    return round(min(1.0, max(shares)), 3)


def _runs(session: Session, chosen: Select[Run]) -> Sequence[Run]:
    return session.scalars(chosen.options(selectinload(Run.targets))).all()


def summarize(session: Session, runs: Sequence[Run]) -> list[RunSummary]:
    """Return the progress of these runs."""
    tallies = session.execute(
        select(ContractTally.target_id, func.sum(ContractTally.traces), func.sum(ContractTally.operations))
        .where(ContractTally.target_id.in_([target.id for run in runs for target in run.targets]))
        .group_by(ContractTally.target_id)
    )
    work = {id: (int(traces), int(operations)) for id, traces, operations in tallies}
    found = session.execute(
        select(Finding.first_run_id, func.count())
        .where(NOT_MERGED, Finding.first_run_id.in_([run.id for run in runs]))
        .group_by(Finding.first_run_id)
    )
    new = dict(found.all())

    def target_progress(target: RunTarget) -> TargetProgress:
        traces, operations = work.get(target.id, (0, 0))
        progress = _progress(target.run, target)
        return copied(TargetProgress, target, traces=traces, operations=operations, progress=progress)

    return [
        copied(
            RunSummary,
            run,
            timezone=run.plan.timezone,
            new_findings=new.get(run.id, 0),
            targets=[*map(target_progress, run.targets)],
        )
        for run in runs
    ]


def current_run_ids(session: Session) -> list[int]:
    """Return the runs in progress and each campaign's last finished run, found by index in any history."""
    finished = OWN_RUN & (Run.state == RunState.FINISHED)
    last = select(Run.id).where(finished).order_by(Run.id.desc()).limit(1).lateral()
    running = select(Run.id).where(Run.state == RunState.RUNNING)
    return list(session.scalars(union_all(select(last.c.id).join_from(Campaign, last, true()), running)))


def current_runs(session: Session) -> Sequence[Run]:
    return _runs(session, select(Run).where(Run.id.in_(current_run_ids(session))))


def find_runs(session: Session, wanted: RunFilter, size: int = PAGE_SIZE) -> RunPage:
    """Return one page of runs, newest first."""
    condition: ColumnElement[bool] = Run.campaign == wanted.campaign if wanted.campaign else true()
    paging = Paging.of(session.scalar(select(func.count(Run.id)).where(condition)) or 0, wanted.page)
    newest = select(Run).where(condition).order_by(Run.id.desc()).offset(paging.offset).limit(size)
    return RunPage(summarize(session, _runs(session, newest)), paging)


def run_summary(session: Session, id: int) -> RunSummary:
    runs = summarize(session, _runs(session, select(Run).where(Run.id == id)))
    return or_404(runs[0] if runs else None, f"This farm has no run {id}.")
