"""The part of `counterfarm corpus export` that writes a release as a test suite."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import typer
from msgspec import Struct
from msgspec.structs import replace

from ...corpus.releases.checking import ReleaseCheck
from ...corpus.releases.contents import Contents
from ...corpus.releases.part import ReleasePart
from ...corpus.releases.suite_cases import COULD_NOT_RUN, recorded_cases, replayed_cases
from ...corpus.releases.suite_folder import SUITE_LIST, FolderChanges, NoTestsError, SuiteFolder
from ...engine.errors import InputError
from ...engine.wording import counted
from ...reports.suites.built_in import EXPECTED_FAILURES, built_in_files
from ...reports.suites.cases import Suite, WitnessEntry
from ...reports.suites.template import SuiteTemplate
from ...reports.text.display import printable
from ..support.output import attributes, print_result
from ..support.status import Status

TEMPLATE = "template"
_MOST_NAMED = 12  # Findings for one reason. The suite's list has them all.
_RUNNERS = {"pytest": "pytest", "vitest": "npx vitest run"}


class SuiteChoice(Struct, frozen=True, kw_only=True):
    """What the options of `corpus export` say about a suite."""

    template: Path | None = None
    part: ReleasePart = ReleasePart()
    target: str | None = None
    reference: str | None = None
    marks: bool = True


def _findings(entries: list[WitnessEntry]) -> str:
    ids = list(dict.fromkeys(entry.finding for entry in entries))
    more = len(ids) - _MOST_NAMED
    return " ".join(ids[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _left_out(suite: Suite) -> Iterator[str]:
    by_reason = defaultdict(list)
    for entry in suite.left_out:
        by_reason[entry.reason].append(entry)
    for reason, entries in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        yield f"Left out {counted(len(entries), 'witness')}: {reason.rstrip('.')}."
        yield f"  findings {_findings(entries)}"
    if failing := [entry for entry in suite.left_out if entry.fails]:
        yield f"The target fails on witnesses that were left out: findings {_findings(failing)}"


def _how_to_run(suite: Suite, format: str, folder: Path) -> Iterator[str]:
    for engine in sorted({test.file.partition("/")[0] for test in suite.tests if test.file}):
        if format in _RUNNERS:
            yield f"  {_RUNNERS[format]} {shlex.quote(f'{folder / engine}/')}"
    if format == "sqllogictest" and any(test.expected_failure for test in suite.tests):
        yield f"The files in {EXPECTED_FAILURES}/ are expected to fail. Give your runner the others."


def _summary(suite: Suite, changes: FolderChanges, folder: Path, marks: bool) -> Iterator[str]:
    findings = counted(len({test.finding for test in suite.tests}), "finding")
    marked = counted(sum(test.expected_failure for test in suite.tests), "expected failure")
    yield f"Wrote {folder}: {counted(len(suite.tests), 'test')} of {findings}, with {marked}."
    if marks and (red := [test for test in suite.tests if test.fails and not test.expected_failure]):
        yield f"These fail on the target, and are not marked: findings {_findings(red)}"
    yield from _left_out(suite)
    if changes.removed:
        yield f"Removed {counted(len(changes.removed), 'file')} of the earlier export."
    yield from (
        f"Kept {folder / path}, which you changed. It is no longer exported." for path in changes.kept
    )
    yield f"{folder / SUITE_LIST} lists every witness."


def export_suite(release: Contents, folder: Path, format: str, choice: SuiteChoice, as_json: bool) -> None:
    """Write the suite and say what it holds. Exit 3 if a witness could not be run on the target."""
    template = SuiteTemplate(choice.template) if choice.template else None
    place, suite, findings = SuiteFolder(folder), Suite(), choice.part.findings(release)
    with ExitStack() as stack:
        if choice.target:
            check = ReleaseCheck(stack, choice.target, choice.reference, None)
            cases, target = replayed_cases(check.findings(release, findings), suite), check.target.spec
        else:
            cases, target = recorded_cases(release, findings, suite), ""
        if not choice.marks:
            cases = (replace(case, expected_failure="") for case in cases)
        about = {"release": release.manifest.number, "sha256": release.sha256, "target": target}
        if template:
            facts = attributes(release.manifest, "number", "recorded") | {"sha256": release.sha256}
            files = template.files(cases, suite, facts)
        else:
            files = built_in_files(format, cases, suite, folder)
        try:
            changes = place.write(files, suite, about)
        except NoTestsError:
            why = [*map(printable, _left_out(suite))] or ["No finding was selected."]
            raise InputError(
                "\n".join(["there is no test to write, so nothing was changed.", *why])
            ) from None
    document = about | {"path": folder, "format": format, "tests": suite.tests, "left_out": suite.left_out}
    lines = [*_summary(suite, changes, folder, choice.marks), *_how_to_run(suite, format, folder)]
    print_result(as_json, document | attributes(changes, "removed", "kept"), *map(printable, lines))
    if any(entry.reason.startswith(COULD_NOT_RUN) for entry in suite.left_out):
        raise typer.Exit(Status.INCONCLUSIVE)
