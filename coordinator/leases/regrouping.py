"""Splits a finding whose variants fail on different versions, and settles where new variants belong.

Callers have locked the target and its findings.
"""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from ...corpus.findings import lock_findings, note_history, preference, readable_bundle, variants_of
from ...corpus.histories import (
    differing_versions,
    findings_with_several_histories,
    fits,
    group_by_history,
    history_of,
)
from ...corpus.intake import note_seen
from ...corpus.labels import copy_labels
from ...corpus.splitting import finding_for, has_identity, identities_of, move_variants, note_split
from ...corpus.summary import summarize
from ...corpus.tables import Action, Finding, FindingState, RunTarget, Variant
from ...corpus.versions import follows, is_later
from ..alerts.outbox import announce_finding
from .finding_leases import other_versions, versions_at_hand
from .finding_states import mark_fixed_variants, update_finding
from .origins import take_up_new


def _settled(session: Session, finding: Finding) -> list[Variant]:
    return [variant for variant in variants_of(session, finding) if not variant.pending]


def needs_comparing(session: Session, target: RunTarget, finding: Finding, variant: Variant) -> bool:
    """Say whether a new variant of a known finding may yet turn out to have another history."""
    if finding.state is FindingState.FIXED or other_versions(
        finding, target, versions_at_hand(session, target)
    ):
        return True
    return not fits([variant], [each for each in _settled(session, finding) if each is not variant])


def _first_known_first(session: Session, variants: Sequence[Variant]) -> list[Variant]:
    """Sort variants so that the one which people were first told of comes first, and keeps the id."""

    def key(variant: Variant) -> tuple[object, ...]:
        bundle = readable_bundle(session, variant.witness_id)
        return (variant.pending, variant.first_seen_at, bundle is None, preference(bundle) if bundle else ())

    return sorted(variants, key=key)


def _admit(target: RunTarget, group: Sequence[Variant]) -> None:
    """Let a group's new variants count. One that fails only before the others' fix does not undo that."""
    settled = [variant for variant in group if not variant.pending]
    fixed = settled[0] if settled and all(variant.is_fixed for variant in settled) else None
    for variant in (each for each in group if each.pending):
        variant.pending = False
        if fixed and not variant.is_fixed:
            since, failing = fixed.fixed_version or fixed.failing_version, variant.failing_version
            later = is_later(failing, since) or (failing == target.version and follows(target, since))
            if later or failing == fixed.fixed_version:
                variant.state = FindingState.REGRESSED
            else:
                variant.state, variant.fixed_version = FindingState.FIXED, fixed.fixed_version


def _sibling_for(session: Session, source: Finding, group: Sequence[Variant]) -> Finding | None:
    """Return another finding that has both the identity and the history of these new variants."""
    alike = select(Variant.finding_id).where(has_identity(identities_of(group)))
    query = select(Finding).where(Finding.id.in_(alike), Finding.id != source.id)
    siblings = session.scalars(query.order_by(Finding.first_seen_at, Finding.id)).all()
    return next((each for each in siblings if fits(group, _settled(session, each))), None)


def _move_new(session: Session, target: RunTarget, source: Finding, group: list[Variant], why: str) -> None:
    """Move variants that nobody has been told of to the finding that they fit, or to a new one."""
    sibling = _sibling_for(session, source, group)
    home = sibling or finding_for(session, source, group)
    _admit(target, [*_settled(session, home), *group])
    move_variants(session, source, group, home)
    note_seen(home, target.run_id)
    if sibling:
        update_finding(session, target, sibling)
        return
    summarize(session, home)
    note = f"first seen on {home.engine} {home.first_version}. It looks like {source.id}, but {why}"
    note_history(session, home, Action.FOUND, note, run_id=target.run_id)
    take_up_new(session, target, [home.id])
    announce_finding(session, target, home)


def _move_known(
    session: Session, target: RunTarget, source: Finding, group: list[Variant], why: str
) -> Finding:
    """Move variants that people know of to a new finding, with what was decided about them."""
    part = finding_for(session, source, group)
    part.split_from, part.state, part.fixed_version = source.id, source.state, source.fixed_version
    part.reason, part.link = source.reason, source.link
    copy_labels(session, source, part)
    _admit(target, group)
    move_variants(session, source, group, part)
    note_split(session, source, group, part, why, run_id=target.run_id)
    update_finding(session, target, part, f"It was split from {source.id}.")
    return part


def regroup(session: Session, target: RunTarget, finding: Finding, variants: Sequence[Variant]) -> None:
    """Split those of these variants off their finding that have another history, and update every part."""
    staying, *leaving = group_by_history(_first_known_first(session, variants))
    _admit(target, staying)
    parts = []
    for group in leaving:
        ours = history_of(group)
        versions = {it for each in staying for it in differing_versions(ours, history_of([each]))}
        why = f"they differ on {', '.join(sorted(versions))}"
        if all(variant.pending for variant in group):
            _move_new(session, target, finding, group, why)
        else:
            parts.append(_move_known(session, target, finding, group, why))
    listed = ", ".join(f"{part.id} ({part.state})" for part in parts)
    update_finding(session, target, finding, listed and f"Variants with another history are now in {listed}.")


def split_before_regression(session: Session, target: RunTarget, finding: Finding) -> None:
    """Update a replayed finding. A regression is split off first, so that its alert blames only it."""
    variants = _settled(session, finding)
    if any(variant.state is FindingState.REGRESSED for variant in variants):
        regroup(session, target, finding, variants)
    else:
        update_finding(session, target, finding)


def settle_findings(session: Session, target: RunTarget) -> None:
    """Draw a target's conclusions at its end: what is fixed, and which variants belong together."""
    lock_findings(session, target.engine)
    names = mark_fixed_variants(session, target) | findings_with_several_histories(session, target.engine)
    of_engine = select(Variant.finding_id).join(Finding).where(Finding.engine == target.engine)
    names.update(session.scalars(of_engine.where(Variant.pending)))
    # A target that is still under way compares and settles the variants that it has found itself.
    under_way = select(RunTarget.run_id, RunTarget.version).where(
        RunTarget.engine == target.engine, RunTarget.verdict.is_(None), RunTarget.id != target.id
    )
    theirs = {tuple(row) for row in session.execute(under_way)}
    for name in sorted(names):
        finding = session.get_one(Finding, name)
        variants = [
            variant
            for variant in variants_of(session, finding)
            if not (variant.pending and any((variant.first_run_id, it) in theirs for it in variant.results))
        ]
        regroup(session, target, finding, variants)
