"""Compares two releases. Files with equal hashes are never read."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ...engine.model.bundle import short_hash
from ...engine.model.observation import Verdict
from ...engine.wording import counted
from ...hunting.known import RECORDS, FindingRecord
from .contents import Contents
from .manifest import Selection, finding_path, witness_path


class Entry(Struct, frozen=True):
    """A finding as the later release has it, or as the earlier one did if it is gone."""

    id: str
    engine: str
    title: str
    state: str
    changes: tuple[str, ...] = ()


class ContractForm(Struct, frozen=True):
    """One form of a contract, which its hash tells from the others."""

    name: str
    version: int
    hash: str


class CoverageChange(Struct, frozen=True):
    """How the states and traces of one engine under one contract differ between two releases."""

    engine: str
    contract: str
    features_before: int
    features_after: int
    traces_before: int
    traces_after: int


class Changes(Struct, frozen=True):
    """All that differs between two releases.

    A finding that the later one lacks is `merged` into another, `filtered_out` by its filters, or `removed`.
    """

    added: list[Entry]
    removed: list[Entry]
    changed: list[Entry]
    contracts_added: list[ContractForm]
    contracts_removed: list[ContractForm]
    coverage: list[CoverageChange]
    merged: list[Entry]
    filtered_out: list[Entry]

    @property
    def empty(self) -> bool:
        return not any(getattr(self, name) for name in self.__struct_fields__)


def _entry(finding: FindingRecord, changes: tuple[str, ...] = ()) -> Entry:
    return Entry(finding.id, finding.engine, finding.title, finding.state, changes)


def _changes(before: Contents, after: Contents, old: FindingRecord, new: FindingRecord) -> Iterator[str]:
    def witnesses(release: Contents, finding: FindingRecord) -> dict[tuple[str, str], str]:
        hashes = release.manifest.files
        return {(v.identity, v.id): hashes[witness_path(finding.id, v.witness)] for v in finding.variants}

    if old.state != new.state:
        yield f"{old.state} → {new.state}" + (f" in {new.fixed_version}" if new.fixed_version else "")
    were, are = witnesses(before, old), witnesses(after, new)
    replaced = [key for key in were.keys() & are.keys() if were[key] != are[key]]
    variants = {"added": are.keys() - were, "removed": were.keys() - are, "with a new witness": replaced}
    if before.manifest.selection.contracts != after.manifest.selection.contracts:
        variants["removed or filtered out"] = variants.pop("removed")
    for what, keys in variants.items():
        if keys:
            yield f"{counted(len(keys), 'variant')} {what}"
    yield from (f"{each.version}: {each.verdict}" for each in new.versions if each not in old.versions)
    for name in ("title", "reason", "link", "votes"):
        if getattr(old, name) != getattr(new, name):
            yield f"new {name}"


def _changed(before: Contents, after: Contents) -> Iterator[tuple[FindingRecord, FindingRecord]]:
    """Yield both records of each finding that is in both releases, and differs."""
    old, new = before.manifest.files, after.manifest.files
    differing = (path for path in old.keys() & new.keys() if old[path] != new[path])
    # Both findings/<id>.json and witnesses/<id>/… name the finding in their second part.
    touched = {path.split("/")[1].removesuffix(".json") for path in differing if "/" in path}
    for path in sorted(map(finding_path, touched)):
        if path in old and path in new:
            yield before.finding_at(path), after.finding_at(path)


def _takes(selection: Selection, engine: str, contract: str) -> bool:
    """Say whether a release's filters let in this engine's results under this contract."""
    engines = [name for target in selection.targets for name in (target, target.rpartition("@")[0])]
    return (not engines or engine in engines) and (not selection.contracts or contract in selection.contracts)


def _is_outside(selection: Selection, finding: FindingRecord) -> bool:
    """Say whether a release's filters leave out the finding as this record has it."""
    failing = (f"{finding.engine}@{it.version}" for it in finding.versions if it.verdict is Verdict.WITNESSED)
    return bool(
        not _takes(selection, finding.engine, finding.contract)
        or (selection.targets and not {finding.engine, *failing}.intersection(selection.targets))
        or (selection.states and finding.state not in selection.states)
    )


def _coverage(before: Contents, after: Contents) -> Iterator[CoverageChange]:
    old, new = (
        {(each.engine, each.contract): (each.reached, each.traces) for each in release.coverage()}
        for release in (before, after)
    )
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key, (0, 0)), new.get(key, (0, 0))
        if was != now and all(_takes(each.manifest.selection, *key) for each in (before, after)):
            yield CoverageChange(*key, was[0], now[0], was[1], now[1])


def _only_in(release: Contents, other: Contents, folder: str) -> list[str]:
    return [path for path in release.paths(folder) if path not in other.manifest.files]


def _holders(findings: Iterable[FindingRecord]) -> dict[tuple[str, str], str]:
    """Return the id of the finding that holds each variant."""
    return {(each.identity, each.id): finding.id for finding in findings for each in finding.variants}


def _held_by(finding: FindingRecord, holders: dict[tuple[str, str], str]) -> str:
    """Return the findings that hold this one's variants in the other release."""
    return ", ".join(sorted({holders[key] for key in _holders([finding]) if key in holders}))


def _contracts_only_in(release: Contents, other: Contents) -> list[ContractForm]:
    forms = [release.contract_at(path) for path in _only_in(release, other, "contracts")]
    filters = other.manifest.selection
    if filters not in (Selection(), release.manifest.selection):
        # Its filters may have left a contract out, so only another form of one that it has is a change.
        names = {each.name for each in other.contracts()}
        forms = [form for form in forms if form.name in names]
    return [ContractForm(form.name, form.version, short_hash(form)) for form in forms]


def compare(before: Contents, after: Contents) -> Changes:
    gone = [before.finding_at(path) for path in _only_in(before, after, RECORDS)]
    come = [after.finding_at(path) for path in _only_in(after, before, RECORDS)]
    pairs = list(_changed(before, after))
    held_before = _holders(old for old, _ in pairs)
    held_after = _holders([*come, *(new for _, new in pairs)])
    changes = Changes(
        added=[],
        removed=[],
        changed=[
            _entry(new, tuple(_changes(before, after, old, new)) or ("details changed",))
            for old, new in pairs
        ],
        contracts_added=_contracts_only_in(after, before),
        contracts_removed=_contracts_only_in(before, after),
        coverage=list(_coverage(before, after)),
        merged=[],
        filtered_out=[],
    )
    for finding in come:
        notes = [f"split from {source}"] if (source := _held_by(finding, held_before)) else []
        if _is_outside(before.manifest.selection, finding):
            notes.append("outside the earlier release's filters")
        changes.added.append(_entry(finding, tuple(notes)))
    for finding in gone:
        if holder := _held_by(finding, held_after):
            changes.merged.append(_entry(finding, (f"merged into {holder}",)))
        # A farm deletes no finding, so one that a filter on states lacks has moved to another state.
        elif after.manifest.selection.states or _is_outside(after.manifest.selection, finding):
            changes.filtered_out.append(_entry(finding, ("filtered out of the later release",)))
        else:
            changes.removed.append(_entry(finding))
    return changes
