"""Finds the findings that may have the same cause as a given one. Only a person merges them."""

from msgspec import Struct
from sqlalchemy import exists, select
from sqlalchemy.orm import Session, selectinload

from ..engine.model.observation import Verdict
from .causes import live_causes
from .findings import earlier_ids, variants_of
from .histories import History, differing_versions
from .splitting import has_identity, identities_of
from .tables import NOT_MERGED, Finding, FindingState, Variant, VersionResult
from .versions import changes_in

# A history that more findings share says only that much was changed between those versions.
MOST_SHARING_A_HISTORY = 4
MOST_PROPOSALS = 5


class MergeProposal(Struct):
    """Another finding that may have the same cause, with the evidence in words."""

    id: str
    title: str
    state: FindingState
    why: str


def _history(finding: Finding) -> History:
    return {
        each.version: each.verdict for each in finding.versions if each.verdict is not Verdict.INCONCLUSIVE
    }


def _with_same_identity(session: Session, finding: Finding) -> list[tuple[Finding, str]]:
    """Return the findings with which a later grouping has given this one a common identity."""
    variants = variants_of(session, finding)
    renamed = {variant.new_identity for variant in variants} - {""}
    shared = select(Variant.finding_id).where(
        has_identity(renamed) | Variant.new_identity.in_(identities_of(variants))
    )
    query = select(Finding).where(Finding.id.in_(shared), Finding.id != finding.id)
    others = session.scalars(query.options(selectinload(Finding.versions)).order_by(Finding.id))
    return [(other, "their witnesses now have the same identity") for other in others]


def _with_related_cause(session: Session, finding: Finding) -> list[tuple[Finding, str]]:
    """Return the findings that this one would explain, or be explained by, had they come in another order."""
    causes = live_causes(session, finding.engine)
    ours = [cause for name, cause in causes if name == finding.id]
    related = {name for name, it in causes if any(it.explains(own) or own.explains(it) for own in ours)}
    why = "a witness of one needs all that a witness of the other needs"
    return [(session.get_one(Finding, name), why) for name in sorted(related - {finding.id})]


def _with_same_changes(session: Session, finding: Finding) -> list[tuple[Finding, str]]:
    """Return the findings that the same versions broke and fixed, unless there are many."""
    changes = changes_in(finding.versions)
    if len(changes) < 2:
        return []  # Every release breaks or fixes several unrelated things, so one change says little.
    same_results = (
        exists().where(
            VersionResult.finding_id == Finding.id,
            VersionResult.version == result.version,
            VersionResult.verdict == result.verdict,
        )
        for change in changes
        for result in change
    )
    query = select(Finding).where(NOT_MERGED, Finding.engine == finding.engine, *same_results)
    sharing = session.scalars(query.order_by(Finding.id).limit(MOST_SHARING_A_HISTORY + 1)).all()
    if len(sharing) > MOST_SHARING_A_HISTORY:
        return []
    why = "both " + " and ".join(
        f"{'broke' if after.verdict is Verdict.WITNESSED else 'were fixed'} between {before.version}"
        f" and {after.version}"
        for before, after in changes
    )
    return [(other, why) for other in sharing if other is not finding]


def merge_proposals(session: Session, finding: Finding) -> list[MergeProposal]:
    """Return the findings to propose for a merge, less those that a split or a version tells apart."""
    history, sources = _history(finding), set(earlier_ids(session, finding))
    proposals: dict[str, MergeProposal] = {}
    finders = (_with_same_changes, _with_same_identity, _with_related_cause)
    for other, why in (found for finder in finders for found in finder(session, finding)):
        if len(proposals) == MOST_PROPOSALS:
            break
        if not differing_versions(history, _history(other)) and sources.isdisjoint(
            earlier_ids(session, other)
        ):
            proposals.setdefault(other.id, MergeProposal(other.id, other.title, other.state, why))
    return list(proposals.values())
