"""Turns the farm's findings, contracts and coverage into a release's files, one finding at a time."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Row, any_, false, or_, select, true, union
from sqlalchemy.orm import Session

from ...adapters.registry.spec import LATEST, parse_spec, without_passwords
from ...engine.errors import InputError, did_you_mean
from ...engine.loading.catalog import built_in_contracts
from ...engine.model.bundle import Vote
from ...engine.model.observation import Kind
from ...hunting.known import FindingRecord, VariantRecord, VersionRecord
from ..contracts import load_contracts
from ..tables import (
    Feature,
    Finding,
    FindingState,
    FindingVote,
    RunTarget,
    StoredContract,
    Total,
    Variant,
    VersionResult,
    Witness,
)
from ..versions import in_order, witnessed_on
from .manifest import Coverage, Selection, contract_path, coverage_path, encode, finding_path, witness_path

# A bundle is seldom above 100 KB, so a batch is a few megabytes.
ROWS_AT_A_TIME = 50

VariantRow = Row[*tuple[Any, ...]]


def _chosen(given: Sequence[str], choices: Sequence[str], what: str) -> tuple[str, ...]:
    by_lower = {choice.lower(): choice for choice in choices}
    for name in given:
        if name.lower() not in by_lower:
            cure = did_you_mean(name, choices) or f" Choose from {', '.join(choices)}."
            raise InputError(f'unknown {what} "{name}".{cure}')
    return tuple(sorted({name if name in choices else by_lower[name.lower()] for name in given}))


def _engines(session: Session, target: str) -> set[tuple[str, str]]:
    """Return the engines that a target names, each with its version or "". `mutant` names all mutants."""
    held = session.scalars(union(select(Finding.engine), select(Total.engine))).all()
    if named := {engine for engine in held if target.lower() in (engine.lower(), engine.partition(":")[0])}:
        return {(engine, "") for engine in named}
    spec = parse_spec(target)
    if spec.version:
        return {(spec.name, "" if spec.version == LATEST else spec.version)}
    tested = union(
        select(Finding.engine).where(Finding.target == str(spec)),
        select(RunTarget.engine).where(RunTarget.spec.in_([target, str(spec)]), RunTarget.engine != ""),
    )
    return {(engine, "") for engine in session.scalars(tested)} or {(without_passwords(target), "")}


class CorpusSnapshot:
    """The selected part of the corpus, as files.

    Call `finding_files` first, because `context_files` gives the contracts that those findings use.
    """

    def __init__(self, session: Session, selection: Selection) -> None:
        self._session = session
        self._targets = {each for target in selection.targets for each in _engines(session, target.strip())}
        contracts = sorted({*built_in_contracts(), *session.scalars(select(StoredContract.name))})
        self.selection = Selection(
            tuple(sorted(f"{engine}@{version}" if version else engine for engine, version in self._targets)),
            _chosen(selection.contracts, contracts, "contract"),
            _chosen(selection.states, [state.value for state in FindingState], "state"),
        )
        self._digests: set[str] = set()

    def _wanted(self) -> list[ColumnElement[bool]]:
        targets = (
            (Finding.engine == engine) & (witnessed_on(version) if version else true())
            for engine, version in self._targets
        )
        return [
            ~Variant.pending,
            or_(false(), *targets) if self.selection.targets else true(),
            Witness.contract.in_(self.selection.contracts) if self.selection.contracts else true(),
            Finding.state.in_(self.selection.states) if self.selection.states else true(),
        ]

    def _variants(self) -> Iterator[VariantRow]:
        """Read the variants in one statement, so that a commit meanwhile is seen whole or not at all."""
        query = (
            select(
                *(Finding.id, Finding.engine, Finding.state, Finding.reason, Finding.link),
                *(Finding.fixed_version, Variant.identity, Variant.title, Variant.witness_id),
                *(Variant.id.label("variant"), Witness.contract_digest, Witness.bundle),
            )
            .join(Variant, Variant.finding_id == Finding.id)
            .join(Witness, Witness.id == Variant.witness_id)
            .where(*self._wanted())
            .order_by(Finding.id, Witness.id != Finding.witness_id, Witness.operations, Witness.id)
        )
        return iter(self._session.execute(query.execution_options(yield_per=ROWS_AT_A_TIME)))

    def _record(self, best: VariantRow, variants: list[VariantRecord]) -> FindingRecord:
        # The farm wrote these bytes itself, and checking each digest would take most of a release's time.
        bundle = json.loads(best.bundle)
        results = self._session.scalars(select(VersionResult).where(VersionResult.finding_id == best.id))
        votes = select(FindingVote.system, FindingVote.sides_with).where(FindingVote.finding_id == best.id)
        return FindingRecord(
            id=best.id,
            engine=best.engine,
            title=bundle["fingerprint"]["title"],
            kind=Kind(bundle["mismatch"]["kind"]),
            contract=bundle["contract"]["contract"],
            state=best.state.value,
            reason=best.reason,
            link=best.link,
            fixed_version=best.fixed_version,
            versions=tuple(VersionRecord(result.version, result.verdict) for result in in_order(results)),
            votes=tuple(Vote(*row) for row in sorted(self._session.execute(votes))),
            variants=tuple(variants),
        )

    def finding_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the path and the bytes of each finding and of its variants' best witnesses."""
        for finding_id, rows in groupby(self._variants(), key=lambda row: row.id):
            best, variants = None, []
            for row in rows:
                best = best or row
                variants.append(VariantRecord(row.identity, row.variant, row.title, row.witness_id))
                self._digests.add(row.contract_digest)
                yield witness_path(finding_id, row.witness_id), row.bundle
            assert best
            yield finding_path(finding_id), encode(self._record(best, variants))

    def _coverage(self) -> Iterator[Coverage]:
        engines, contracts = {engine for engine, _ in self._targets}, self.selection.contracts
        for total in self._session.scalars(select(Total)).all():
            if (engines and total.engine not in engines) or (contracts and total.contract not in contracts):
                continue
            names = select(Feature.name).filter_by(engine=total.engine, contract=total.contract)
            features = tuple(sorted(self._session.scalars(names)))
            reached = len(features) or total.features
            yield Coverage(total.engine, total.contract, total.traces, total.operations, reached, features)

    def context_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the coverage, each witness's contract, and the last form that each engine ran under."""
        for coverage in self._coverage():
            yield coverage_path(coverage), encode(coverage)
            last_run = (
                select(StoredContract.digest)
                .join(RunTarget, StoredContract.digest == any_(RunTarget.contracts))
                .join(Total, Total.target_id == RunTarget.id)
                .where(Total.engine == coverage.engine, Total.contract == coverage.contract)
                .where(StoredContract.name == coverage.contract)
            )
            self._digests.update(self._session.scalars(last_run))
        for contract in load_contracts(self._session, sorted(self._digests)):
            yield contract_path(contract), encode(contract)
