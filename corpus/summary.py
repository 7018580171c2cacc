"""Derives a finding's row from its variants. Whoever changes a variant calls `summarize` afterwards."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..engine.model.bundle import Bundle
from ..engine.model.observation import Verdict
from .findings import best_of, set_best_witness, variants_of
from .origins import derive_origin, proving_origin
from .search_words import search_words
from .tables import Finding, FindingState, Variant
from .versions import derive_results, is_named

# A finding has the first of these states that any of its variants has.
_STATES = (FindingState.REGRESSED, FindingState.OPEN, FindingState.FLAKY, FindingState.FIXED)


def counted_variants(variants: Sequence[Variant]) -> list[Variant]:
    """Return those of a finding's variants that it is derived from."""
    return [variant for variant in variants if not variant.pending] or list(variants)


def _state(decided: FindingState, variants: Sequence[Variant]) -> FindingState:
    """Return the state that the variants give, unless a person's decision outranks it."""
    state = min((variant.state for variant in variants), key=_STATES.index)
    if decided is FindingState.REJECTED or (
        decided is FindingState.ACCEPTED and state is not FindingState.FIXED
    ):
        return decided
    return state


def witness_on(session: Session, finding: Finding, version: str) -> Bundle | None:
    """Return the best of a finding's witnesses that were recorded on a version, if there is one."""

    def recorded(variant: Variant) -> list[str]:
        results = variant.results.values()
        return [it.witness_id for it in results if it.witness_id and is_named(it.version, version)]

    variants = list(filter(recorded, counted_variants(variants_of(session, finding))))
    return best_of(
        session, [name for it in proving_origin(session, finding, variants) for name in recorded(it)]
    )


def _show_best(session: Session, finding: Finding, variants: Sequence[Variant]) -> None:
    if bundle := best_of(session, [variant.witness_id for variant in variants]):
        set_best_witness(finding, bundle)
    else:
        finding.witness_id, finding.title = variants[0].witness_id, variants[0].title


def _make_searchable(session: Session, finding: Finding, variants: Sequence[Variant]) -> None:
    finding.kinds = sorted({variant.kind for variant in variants})
    finding.contracts = sorted({variant.contract for variant in variants})
    merged = session.scalars(select(Finding.id).where(Finding.merged_into == finding.id))
    titles = (title for variant in variants for title in variant.titles)
    finding.words = " ".join(search_words(finding.id, finding.target, finding.reason, *merged, *titles))


def summarize(session: Session, finding: Finding) -> None:
    """Set a finding's counts, results, state, severity and shown witness.

    The shown witness is the best of those that fail on the latest version on which any does. A fixed variant
    counts for it and for the severity only if all are fixed.
    """
    variants = variants_of(session, finding)
    finding.variant_count = len(variants)
    finding.sightings = sum(variant.sightings for variant in variants)
    counted = counted_variants(variants)
    for variant in counted:
        variant.pending = False  # A split may have left it nothing to be compared with.
    results = derive_results(session, finding, counted)
    derive_origin(session, finding, counted)
    places = {result.version: place for place, result in enumerate(results)}

    def latest(versions: list[str]) -> str:
        return max(versions, key=lambda version: places.get(version, -1))

    failing = [result.version for result in results if result.verdict is Verdict.WITNESSED]
    if failing and finding.first_version not in failing:
        finding.first_version = failing[0]
    finding.state = _state(finding.state, counted)
    fixed = finding.state is FindingState.FIXED
    finding.fixed_version = latest([variant.fixed_version for variant in counted]) if fixed else ""
    live = [variant for variant in counted if not variant.is_fixed] or counted
    finding.derived_severity = min((variant.severity for variant in live), key=lambda severity: severity.rank)
    finding.severity = finding.severity_override or finding.derived_severity
    finding.failing_version = latest([variant.failing_version for variant in live])
    failing_last = [each for each in live if each.failing_version == finding.failing_version]
    _show_best(session, finding, proving_origin(session, finding, failing_last))
    _make_searchable(session, finding, variants)
