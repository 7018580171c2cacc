"""Compares variants by their histories: the versions on which each fails and passes.

One cause is broken and fixed by the same versions in all its forms. So two variants have different causes if
one fails on a version on which the other passes.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ..engine.model.observation import Verdict
from .tables import Finding, FindingState, RunTarget, Variant, VariantResult
from .versions import changes_in, release_number

# Each version costs a replay of every new variant, and may cost an install.
MOST_TESTED_VERSIONS = 6

History = dict[str, Verdict]


def history_of(variants: Iterable[Variant]) -> History:
    """Return the variants' own verdicts by version. A flaky variant has none, since it may pass by chance."""
    return {
        version: result.verdict
        for variant in variants
        if variant.state is not FindingState.FLAKY
        for version, result in variant.results.items()
        if result.verdict is not Verdict.INCONCLUSIVE and not result.presumed
    }


def differing_versions(ours: History, theirs: History) -> list[str]:
    return sorted(version for version in ours.keys() & theirs.keys() if ours[version] is not theirs[version])


def fits(newcomers: Sequence[Variant], group: Sequence[Variant]) -> bool:
    """Say whether variants may share a group's cause. Where a person formed the group, one member will do."""
    history = history_of(newcomers)
    members = [history_of([variant]) for variant in group if variant.pinned] or [history_of(group)]
    return any(not differing_versions(history, member) for member in members)


def group_by_history(variants: Sequence[Variant]) -> list[list[Variant]]:
    """Divide variants into groups whose histories agree.

    The first group has all that a person put together, or else the first variant.
    """
    pinned = [variant for variant in variants if variant.pinned]
    groups = [pinned] if pinned else []
    for variant in (each for each in variants if not each.pinned):
        if fitting := [group for group in groups if fits([variant], group)]:
            # One that could not be tried on the deciding version must not keep a fixed group open.
            min(fitting, key=lambda group: group[0].is_fixed is not variant.is_fixed).append(variant)
        else:
            groups.append([variant])
    return groups


def findings_with_several_histories(session: Session, engine: str) -> set[str]:
    """Return the findings in which one variant fails on a version on which another passes."""
    query = (
        select(Variant.finding_id)
        .join(Variant.results)
        .join(Finding, Finding.id == Variant.finding_id)
        .where(
            Finding.engine == engine, VariantResult.verdict != Verdict.INCONCLUSIVE, ~VariantResult.presumed
        )
        .group_by(Variant.finding_id, VariantResult.version)
        .having(func.count(VariantResult.verdict.distinct()) > 1)
    )
    return set(session.scalars(query))


def tested_versions(session: Session, engine: str) -> list[str]:
    """Return the published versions of an engine that runs have tested last."""
    query = select(RunTarget.version).where(RunTarget.engine == engine, RunTarget.has_releases)
    latest_first = query.group_by(RunTarget.version).order_by(func.max(RunTarget.id).desc())
    return list(session.scalars(latest_first.limit(MOST_TESTED_VERSIONS)))


def versions_to_compare(finding: Finding, tested: Sequence[str]) -> set[str]:
    """Return the tested versions, and the releases on either side of each change in the finding's history."""
    around_changes = (result.version for change in changes_in(finding.versions) for result in change)
    return {*tested, *filter(release_number, around_changes)}


def was_tried(variant: Variant, version: str) -> bool:
    """Say whether the variant itself was replayed on a version. A presumed result has a note only if so."""
    result = variant.results.get(version)
    return result is not None and (not result.presumed or bool(result.note))
