"""How far the search has come: states and findings over time, and what it has never reached."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ARRAY, DateTime, Text, any_, cast, func, select, true
from sqlalchemy.orm import Session

from ...corpus.contracts import load_contracts
from ...corpus.database import now
from ...corpus.tables import CoveragePoint, Feature, Finding, StoredContract, Total
from ...engine.catalog import built_in_contracts
from ...engine.contract import Contract
from ...engine.language import language_named
from .findings import STANDING, Word

# A line is sampled at this many times, so a year of history costs no more than a night.
SAMPLES = 48


class CoverageFilter(Struct, kw_only=True):
    target: Annotated[Word, Meta(description="An engine, such as turso.")] = ""
    contract: Word = ""
    days: Annotated[int, Meta(ge=0, le=36500, description="How far back the lines go; 0 for all time.")] = 0


class Line(Struct):
    label: str
    times: Annotated[list[int], Meta(description="Seconds since 1970.")]
    values: list[int]


class TargetCoverage(Struct):
    target: str
    traces: int
    operations: int
    states: int
    never_reached: Annotated[list[str] | None, Meta(description="Null unless a contract is chosen.")]


class ContractCoverage(Struct):
    contract: str
    aims: Annotated[int | None, Meta(description="How many named states the contract aims at.")]
    targets: list[TargetCoverage]
    states_over_time: list[Line]


class CoverageReport(Struct):
    findings_over_time: list[Line]
    contracts: list[ContractCoverage]
    never_run: Annotated[list[str], Meta(description="Built-in contracts that no run has used.")]


def _contract_named(session: Session, name: str) -> Contract | None:
    """A built-in contract, or the newest form of a user's own."""
    if name in built_in_contracts():
        return built_in_contracts()[name]
    newest = select(StoredContract.digest).where(StoredContract.name == name)
    digests = session.scalars(newest.order_by(StoredContract.created_at.desc()).limit(1)).all()
    return next(iter(load_contracts(session, digests)), None)


def _sample_times(first: datetime, last: datetime) -> list[datetime]:
    """From just before the first point, so that a line rises from where it stood."""
    step = max((last - first) / (SAMPLES - 2), timedelta(seconds=1))
    return [last - step * back for back in reversed(range(SAMPLES)) if last - step * (back - 1) >= first]


def _states_over_time(session: Session, contract: str, engines: list[str], days: int) -> list[Line]:
    ours = (Total.contract == contract) & Total.engine.in_(engines)
    its_points = (CoveragePoint.engine == Total.engine) & (CoveragePoint.contract == Total.contract)
    if days:
        first, last = now(session) - timedelta(days=days), now(session)
    else:
        ends = [
            end(select(end(CoveragePoint.at)).where(its_points).scalar_subquery())
            for end in (func.min, func.max)
        ]
        first, last = session.execute(select(*ends).select_from(Total).where(ours)).one()
        if first is None:
            return []
    times = _sample_times(first, last)
    sample = func.unnest(cast(times, ARRAY(DateTime(timezone=True)))).table_valued("at").render_derived()
    reached = select(CoveragePoint.features).where(its_points, CoveragePoint.at <= sample.c.at)
    by_then = reached.order_by(CoveragePoint.at.desc()).limit(1).scalar_subquery()
    rows = session.execute(
        select(Total.engine, func.array_agg(func.coalesce(by_then, 0)).aggregate_order_by(sample.c.at))
        .join(sample, true())
        .where(ours)
        .group_by(Total.engine)
        .order_by(Total.engine)
    )
    return [Line(engine, [int(time.timestamp()) for time in times], counts) for engine, counts in rows]


def _never_reached(session: Session, contract: str, engine: str, aims: list[str]) -> list[str]:
    ours = (Feature.engine == engine) & (Feature.contract == contract)
    among = Feature.name == any_(cast(aims, ARRAY(Text)))
    reached = set(session.scalar(select(func.array_agg(Feature.name)).where(ours, among)) or ())
    return [name for name in aims if name not in reached]


def _contract_coverage(
    session: Session, name: str, totals: list[Total], wanted: CoverageFilter
) -> ContractCoverage:
    # A contract aims at thousands of states, so they are checked for one contract at a time.
    contract = _contract_named(session, name) if wanted.contract else None
    aims = list(language_named(contract.language).reachable(contract)) if contract else []
    targets = [
        TargetCoverage(
            each.engine,
            each.traces,
            each.operations,
            each.features,
            _never_reached(session, name, each.engine, aims) if contract else None,
        )
        for each in totals
    ]
    lines = _states_over_time(session, name, [each.engine for each in totals], wanted.days)
    return ContractCoverage(name, len(aims) if contract else None, targets, lines)


def _findings_over_time(session: Session, wanted: CoverageFilter) -> list[Line]:
    chosen = [STANDING]
    chosen += [Finding.engine == wanted.target] if wanted.target else []
    chosen += [Finding.contract == wanted.contract] if wanted.contract else []
    ends = select(func.min(Finding.first_seen_at), func.max(Finding.first_seen_at)).where(*chosen)
    first, last = session.execute(ends).one()
    if first is None:
        return []
    if wanted.days:
        first, last = now(session) - timedelta(days=wanted.days), now(session)
    times = _sample_times(first, last)
    # Bucket n holds what was found by the n-th time. Its upper bound is excluded, hence the microsecond.
    bounds = cast([time + timedelta(microseconds=1) for time in times[:-1]], ARRAY(DateTime(timezone=True)))
    bucket = func.width_bucket(Finding.first_seen_at, bounds).label("bucket")
    found: dict[str, list[int]] = defaultdict(lambda: [0] * len(times))
    counts = select(Finding.engine, bucket, func.count()).where(*chosen).group_by(Finding.engine, bucket)
    for engine, place, count in session.execute(counts):
        found[engine][place] = count
    seconds = [int(time.timestamp()) for time in times]
    return [Line(engine, seconds, list(accumulate(found[engine]))) for engine in sorted(found)]


def searched_pairs(session: Session) -> list[Total]:
    return list(session.scalars(select(Total).order_by(Total.contract, Total.engine)))


def coverage(session: Session, wanted: CoverageFilter) -> CoverageReport:
    totals: dict[str, list[Total]] = defaultdict(list)
    for total in searched_pairs(session):
        if wanted.target in ("", total.engine) and wanted.contract in ("", total.contract):
            totals[total.contract].append(total)
    return CoverageReport(
        findings_over_time=_findings_over_time(session, wanted),
        contracts=[_contract_coverage(session, name, rows, wanted) for name, rows in totals.items()],
        never_run=[
            name for name in built_in_contracts() if name not in totals and wanted.contract in ("", name)
        ],
    )
