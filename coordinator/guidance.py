"""Guidance and coverage in Postgres: merged from every lease, and kept to warm the next run."""

from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import ARRAY, Text, func, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ..corpus.tables import Campaign, CoveragePoint, Feature, Guidance, RunTarget, Total
from ..corpus.tables.base import Prose
from ..engine.bundle import Bundle
from ..engine.guidance import MOST_STATES, SNAPSHOT_FORMAT, Snapshot, advance
from ..engine.report import Report
from ..engine.suspects import suspect_of


def load_snapshot(session: Session, target: RunTarget) -> Snapshot:
    """A snapshot that another version wrote is only a lost head start."""
    row = session.get(Guidance, (target.run.campaign, target.spec)) if target.run.plan.guidance else None
    if row is None or row.format != SNAPSHOT_FORMAT:
        return Snapshot()
    try:
        return msgspec.msgpack.decode(row.snapshot, type=Snapshot)
    except msgspec.DecodeError:
        return Snapshot()


def _save(session: Session, target: RunTarget, snapshot: Snapshot) -> None:
    """The states that have been seen are left out: they are the bulk, and `coverage` has them."""
    campaign = select(Campaign.name).where(Campaign.name == target.run.campaign)
    if target.run.plan.guidance and session.scalar(campaign.with_for_update(read=True, key_share=True)):
        row = {"format": SNAPSHOT_FORMAT, "snapshot": msgspec.msgpack.encode(snapshot.for_search())}
        statement = insert(Guidance).values(campaign=target.run.campaign, target=target.spec, **row)
        session.execute(statement.on_conflict_do_update("guidance_pkey", set_=row))


def learn(session: Session, target: RunTarget, report: Report) -> None:
    """Add a lease's report to the engine's totals and the campaign's snapshot. The target must be locked."""
    fresh = _add_coverage(session, target, report)
    if target.run.plan.guidance:
        snapshot = advance(load_snapshot(session, target), replace(report, features=fresh))
        _save(session, target, snapshot)
        yields = snapshot.yields.values()
        news_per_trace = sum(each.news for each in yields) / (1 + sum(each.traces for each in yields))
        target.promise = news_per_trace * target.seeds_per_second


def forget_bugs(session: Session, target: RunTarget) -> None:
    """A run steers only around bugs that it has itself seen fail, and is free to meet a fixed one again."""
    snapshot = load_snapshot(session, target)
    declared = {variant: suspect for variant, suspect in snapshot.suspects.items() if suspect.declared}
    _save(session, target, replace(snapshot, suspects=declared))


def remember_bugs(session: Session, target: RunTarget, bundles: Sequence[tuple[Bundle, int]]) -> None:
    """Each bundle comes with how often it has been seen."""
    snapshot = load_snapshot(session, target)
    known = {bundle.fingerprint.variant: suspect_of(bundle, max(1, count)) for bundle, count in bundles}
    _save(session, target, replace(snapshot, suspects=snapshot.suspects | known))


def _add_coverage(session: Session, target: RunTarget, report: Report) -> dict[str, set[str]]:
    """Returns the states that no search of this engine had reached, by contract."""
    rows = [
        {
            "engine": target.engine,
            "contract": contract,
            "traces": tally.traces,
            "operations": tally.operations,
            "target_id": target.id,
        }
        for contract, tally in sorted(report.tallies.items())
    ]
    if not rows:
        return {}
    statement = insert(Total)
    added = {
        "traces": Total.traces + statement.excluded.traces,
        "operations": Total.operations + statement.excluded.operations,
        "target_id": statement.excluded.target_id,
    }
    totals = session.scalars(
        statement.on_conflict_do_update("totals_pkey", set_=added).returning(Total), rows
    )
    fresh = {}
    for total in totals.all():
        features = report.features.get(total.contract)
        if features and total.features < MOST_STATES:
            fresh[total.contract] = _add_features(session, total, features)
    return fresh


def _add_features(session: Session, total: Total, features: Collection[str]) -> set[str]:
    names = func.unnest(literal(list(features), ARRAY(Prose)))
    rows = select(literal(total.engine, Text), literal(total.contract, Text), names)
    statement = insert(Feature).from_select(["engine", "contract", "name"], rows).on_conflict_do_nothing()
    fresh = set(session.scalars(statement.returning(Feature.name)))
    if fresh:
        total.features += len(fresh)
        session.add(CoveragePoint(engine=total.engine, contract=total.contract, features=total.features))
    return fresh
