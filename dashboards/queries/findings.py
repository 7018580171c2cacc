"""The list of findings, and everything known about one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.dialects.postgresql import array
from sqlalchemy.orm import Session, selectinload

from ...corpus.findings import find, variant_of_witness, whole_history
from ...corpus.labels import NOBODY, assigned_to
from ...corpus.origins import INTRODUCED, FindingOrigin, origin_of
from ...corpus.proposals import MergeProposal, merge_proposals
from ...corpus.search_words import search_words
from ...corpus.tables import (
    NOT_MERGED,
    Action,
    Event,
    Finding,
    FindingOrder,
    FindingState,
    Total,
    Variant,
    Witness,
)
from ...corpus.triage import revision_of
from ...corpus.versions import in_order, witnessed_on
from ...engine.compare.severity import Severity
from ...engine.errors import InputError
from ...engine.model.bundle import Vote
from ...engine.model.observation import Kind, Verdict
from .paging import PAGE_SIZE, PageNumber, Paging
from .rows import copied, or_404

Word = Annotated[str, Meta(max_length=200)]

_NO_WITNESS = 'This farm has no witness "{}".'


class FindingFilter(Struct, kw_only=True):
    """The query parameters that select findings. A finding must meet all that are given."""

    q: Annotated[
        Word, Meta(description="Words that must all be in its titles, target or reason; or any of its ids.")
    ] = ""
    target: Annotated[Word, Meta(description="An engine, such as turso, or the spec last seen failing.")] = ""
    version: Annotated[Word, Meta(description="A version on which the finding was witnessed.")] = ""
    contract: Word = ""
    kind: Kind | None = None
    state: Annotated[list[FindingState], Meta(description="Any of these; it may repeat.")] = []
    severity: Annotated[list[Severity], Meta(description="Any of these; it may repeat.")] = []
    assignee: Annotated[Word, Meta(description=f"A name in any letter case, or {NOBODY} for no one.")] = ""
    introduced: Annotated[bool, Meta(description="Only those that pass on their campaign's base.")] = False
    order: Annotated[
        FindingOrder,
        Meta(description="By severity, the gravest come first, and the fixed and rejected last."),
    ] = FindingOrder.NEWEST
    run: Annotated[int, Meta(ge=0, le=2**53, description="The run that first found it.")] = 0
    page: PageNumber = 1


class FindingSummary(Struct):
    """A finding as a list shows it."""

    id: str
    title: str
    engine: str
    target: str
    contract: str
    kind: Kind
    severity: Severity
    state: FindingState
    operations: int
    original_operations: int
    failing_version: str
    first_seen_at: datetime


class ListedFinding(FindingSummary):
    """A finding with what its triage needs. `severity` is `severity_override`, or else `derived_severity`."""

    derived_severity: Severity
    severity_override: Severity | None
    assignee: str | None
    revision: int


class FindingPage(Struct):
    """One page of the findings that match a filter."""

    findings: list[ListedFinding]
    paging: Paging


class VersionVerdict(Struct):
    """The verdict that a finding has on one version of its engine."""

    version: str
    verdict: Verdict
    note: str


class VariantVerdict(VersionVerdict):
    """A variant's verdict on one version, with the witness that was recorded there, if it is stored."""

    witness_id: str | None


class VariantSummary(Struct):
    """One exact form of a finding, with its best witness. A pending one is still to be compared."""

    id: str
    title: str
    witness_id: str
    operations: int
    version: str
    sightings: int
    state: FindingState
    pending: bool
    versions: list[VariantVerdict]


class HistoryLine(Struct):
    """One change to a finding, with the state that it had afterwards."""

    at: datetime
    action: Action
    state: FindingState
    note: str
    author: str
    run_id: int | None


class FindingDetail(ListedFinding):
    """A finding with its variants, versions, votes and history, and the findings proposed for a merge."""

    witness_id: str
    reason: str
    link: str
    sightings: int
    first_version: str
    fixed_version: str
    first_run_id: int | None
    last_seen_at: datetime
    variants: list[VariantSummary]
    versions: list[VersionVerdict]
    votes: list[Vote]
    history: list[HistoryLine]
    proposals: list[MergeProposal]
    origin: Annotated[FindingOrigin | None, Meta(description="Null if the run that found it had no base.")]


SUMMARY_COLUMNS = [getattr(Finding, name) for name in FindingSummary.__struct_fields__]


def _has_word(session: Session, word: str) -> ColumnElement[bool]:
    """Return the condition that a finding has a word in its text, or that the word is an id of it."""
    found = Finding.words.contains(word, autoescape=True)
    named = _named(session, word)
    return found | (Finding.id == named.id) if named else found


def _conditions(session: Session, wanted: FindingFilter) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [NOT_MERGED]
    for column, value in ((Finding.contracts, wanted.contract), (Finding.kinds, wanted.kind)):
        if value:
            conditions.append(column.contains([value]))
    if wanted.state:
        conditions.append(Finding.state.in_(wanted.state))
    if wanted.severity:
        conditions.append(Finding.severity.in_(wanted.severity))
    if wanted.assignee:
        conditions.append(assigned_to(session, [wanted.assignee]))
    if wanted.introduced:
        conditions.append(INTRODUCED)
    if wanted.run:
        conditions.append(Finding.first_run_id == wanted.run)
    if wanted.target:
        conditions.append(or_(Finding.engine == wanted.target, Finding.target == wanted.target))
    if wanted.version:
        conditions.append(witnessed_on(wanted.version))
    return conditions + [_has_word(session, word) for word in search_words(wanted.q)]


def listed_findings(session: Session, ids: Sequence[str]) -> list[ListedFinding]:
    """Return the findings with these ids. One statement reads each with its revision, so the two agree."""
    revision = select(func.coalesce(func.max(Event.id), 0)).where(Event.finding_id == Finding.id)
    columns = (getattr(Finding, name) for name in ListedFinding.__struct_fields__ if name != "revision")
    query = select(*columns, revision.scalar_subquery()).where(Finding.id.in_(ids))
    rows = {row.id: row for row in session.execute(query)}
    return [ListedFinding(*rows[id]) for id in ids]


def find_findings(session: Session, wanted: FindingFilter) -> FindingPage:
    """Return one page of the findings that match."""
    chosen = select(*wanted.order.columns).where(*_conditions(session, wanted))
    # A search reads every title, so the count and the page share one pass. Other filters have indexes.
    matches = chosen.cte().prefix_with("MATERIALIZED" if wanted.q else "NOT MATERIALIZED")
    ordered = select(matches.c.id).order_by(*(column.desc() for column in matches.c))
    page = ordered.offset((wanted.page - 1) * PAGE_SIZE).limit(PAGE_SIZE)
    count = select(func.count()).select_from(matches)
    total, ids = session.execute(select(count.scalar_subquery(), func.array(page.scalar_subquery()))).one()
    return FindingPage(listed_findings(session, ids), Paging.of(total, wanted.page))


def filter_choices(session: Session, table: type[Finding] | type[Total]) -> dict[str, list[str]]:
    """Return the targets and the contracts that the table has rows for, as the choices of a filter."""
    contract = Finding.contracts if table is Finding else array([Total.contract])
    rows = session.execute(select(table.engine, contract).distinct()).all()
    engines, contracts = {engine for engine, _ in rows}, {str(name) for _, names in rows for name in names}
    return {"target": sorted(engines), "contract": sorted(contracts)}


def counts_by_state(session: Session) -> dict[FindingState, int]:
    counted = session.execute(select(Finding.state, func.count()).where(NOT_MERGED).group_by(Finding.state))
    return dict.fromkeys(FindingState, 0) | dict(counted.all())


def _named(session: Session, id: str) -> Finding | None:
    with suppress(InputError):
        return find(session, id) if re.fullmatch(r"[0-9a-fA-F]{12}", id) else None
    return None


def current_finding(session: Session, id: str) -> Finding:
    """Return the finding that an id leads to now, after any merge. An identity or a witness will do too."""
    return or_404(_named(session, id), f'This farm has no finding "{id.lower()}".')


def _variant_summaries(session: Session, finding: Finding) -> list[VariantSummary]:
    rows = session.execute(
        select(Variant, Witness.operations, Witness.version)
        .join(Variant.witness)
        .where(Variant.finding_id == finding.id)
        .options(selectinload(Variant.results))
        .order_by(Witness.id != finding.witness_id, Witness.operations, Variant.id)
    )
    summaries = []
    for variant, operations, version in rows:
        own = [copied(VariantVerdict, it) for it in in_order(variant.results.values()) if not it.presumed]
        summaries.append(
            copied(VariantSummary, variant, operations=operations, version=version, versions=own)
        )
    return summaries


def finding_detail(session: Session, id: str) -> FindingDetail:
    finding = current_finding(session, id)
    return copied(
        FindingDetail,
        finding,
        revision=revision_of(session, finding),
        variants=_variant_summaries(session, finding),
        versions=[copied(VersionVerdict, result) for result in in_order(finding.versions)],
        votes=[copied(Vote, vote) for vote in finding.votes],
        history=[copied(HistoryLine, event) for event in whole_history(session, finding)],
        origin=origin_of(session, finding),
        proposals=merge_proposals(session, finding),
    )


def witness_bytes(session: Session, id: str) -> bytes:
    data = session.scalar(select(Witness.bundle).where(Witness.id == id))
    return or_404(data, _NO_WITNESS.format(id))


def finding_of_witness(session: Session, id: str) -> str:
    return or_404(variant_of_witness(session, id), _NO_WITNESS.format(id)).finding_id
