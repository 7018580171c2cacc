"""The order of an engine's versions, the version matrix, and other engines' votes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

from msgspec.structs import replace
from packaging.version import Version
from sqlalchemy import ColumnElement, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from ..adapters.registry.spec import parse_spec
from ..adapters.registry.table import CHILD, Form
from ..engine.model.bundle import Vote
from ..engine.model.observation import Verdict
from ..toolbox.packages import parsed_version
from .findings import variants_of
from .tables import Finding, FindingVote, RunTarget, Variant, VariantResult, VersionResult

Result = TypeVar("Result", VersionResult, VariantResult)

_DECISIVE_FIRST = (Verdict.WITNESSED, Verdict.INCONCLUSIVE, Verdict.NO_WITNESS)


def release_number(version: str) -> Version | None:
    """Return a version as a number to compare, or None for a commit, even one that is all digits."""
    return None if re.match(r"[0-9a-f]{7}", version) else parsed_version(version)


def is_later(version: str, other: str) -> bool:
    """Say whether two versions both have numbers, and the first is the higher."""
    ours, theirs = release_number(version), release_number(other)
    return bool(ours and theirs and ours > theirs)


def with_options_of(spec: str, recorded: str) -> str:
    """Return a release's spec with the options that a witness was recorded under, and its own limits.

    A pass under other options would be no fix. A library or a shell counts as a release here, since its
    options name no code. Any other spec is returned as it is.
    """
    target = parse_spec(spec)
    if target.entry.form is not Form.RELEASE and "storage" not in target.entry.options:
        return spec
    found = parse_spec(recorded)
    limits = {name: value for name, value in target.options.items() if name in CHILD}
    options = (found.options if found.name == target.name else {}) | limits
    return spec if options == target.options else replace(target, options=options).text


def follows(target: RunTarget, version: str) -> bool:
    """Say whether the version under test is known to be later than `version`.

    A commit that contains a release also follows every lower one, whose tag may be on a branch of its own.
    """
    reached = (target.version, *target.ancestors)
    return version in target.ancestors or any(is_later(each, version) for each in reached)


def in_order(results: Iterable[Result]) -> list[Result]:
    """Sort results: published versions by number, and then builds in the order that they were tried."""

    def key(result: Result) -> tuple[object, ...]:
        number = release_number(result.version)
        return (0, number) if number else (1, result.checked_at)

    return sorted(results, key=key)


def changes_in(results: Iterable[VersionResult]) -> list[tuple[VersionResult, VersionResult]]:
    """Return the results on either side of each version that broke or fixed a finding."""
    judged = [result for result in in_order(results) if result.verdict is not Verdict.INCONCLUSIVE]
    return [(before, after) for before, after in pairwise(judged) if before.verdict is not after.verdict]


def is_named(version: str, name: str) -> bool:
    """Say whether a version goes by this name. A package may add a number, as 3.41.0.0 does to 3.41.0."""
    return version == name or (name.count(".") == 2 and version.startswith(f"{name}."))


def witnessed_on(name: str) -> ColumnElement[bool]:
    """Return the condition that a finding has failed on a version that `is_named` so."""
    named = VersionResult.version == name
    if name.count(".") == 2:
        named |= VersionResult.version.startswith(f"{name}.", autoescape=True)
    failing = select(VersionResult.finding_id).where(named, VersionResult.verdict == Verdict.WITNESSED)
    return Finding.id.in_(failing)


def record_verdict(
    variant: Variant, version: str, verdict: Verdict, note: str = "", *, presumed: bool = False
) -> VariantResult:
    """Store a variant's verdict on a version, unless a stronger one is there.

    Any verdict outranks "inconclusive", the variant's own outranks a presumed one, and then a witness
    outranks a pass.
    """

    def strength(verdict: Verdict, presumed: bool) -> tuple[bool, ...]:
        return verdict is not Verdict.INCONCLUSIVE, not presumed, verdict is Verdict.WITNESSED

    result = variant.results.get(version)
    if result is None:
        result = VariantResult(version=version, verdict=verdict, note=note, presumed=presumed)
        variant.results[version] = result
    elif strength(verdict, presumed) >= strength(result.verdict, result.presumed):
        result.verdict, result.note, result.presumed = verdict, note, presumed
    elif result.presumed and note:
        result.note = note  # It says why the variant has no verdict of its own.
    return result


def record_result(session: Session, finding_id: str, version: str, verdict: Verdict) -> None:
    """Store a verdict that is known only for a whole finding."""
    finding = session.get_one(Finding, finding_id)
    variants = variants_of(session, finding)
    for variant in variants:
        record_verdict(variant, version, verdict, presumed=True)
    derive_results(session, finding, variants)


def derive_results(session: Session, finding: Finding, variants: Iterable[Variant]) -> list[VersionResult]:
    """Make a finding's results those of its variants, and return them in order.

    It fails on a version if any variant does, and passes if all that were tried there pass.
    """
    session.flush()
    by_version: dict[str, list[VariantResult]] = defaultdict(list)
    for variant in variants:
        for version, result in variant.results.items():
            by_version[version].append(result)
    stored = session.scalars(select(VersionResult).where(VersionResult.finding_id == finding.id))
    rows = {row.version: row for row in stored}
    for version in rows.keys() - by_version.keys():
        session.delete(rows.pop(version))
    for version, results in by_version.items():
        decisive = min(results, key=lambda result: _DECISIVE_FIRST.index(result.verdict))
        row = rows.setdefault(version, VersionResult(finding_id=finding.id, version=version))
        # The note of a presumed result is not about its verdict, so the finding's own note stays.
        own_note = row.note if row.verdict is decisive.verdict else ""
        row.verdict, row.note = decisive.verdict, own_note if decisive.presumed else decisive.note
        row.checked_at = min(result.checked_at for result in results)
        session.add(row)
    session.expire(finding, ["versions"])
    return in_order(rows.values())


def record_votes(session: Session, finding_id: str, votes: Iterable[Vote]) -> None:
    """Store other engines' votes on a finding, in place of their earlier ones."""
    for vote in votes:
        row = {"sides_with": vote.sides_with}
        statement = insert(FindingVote).values(finding_id=finding_id, system=vote.system, **row)
        session.execute(statement.on_conflict_do_update("votes_pkey", set_=row))
