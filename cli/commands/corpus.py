"""The `counterfarm corpus` commands, which make, compare, export and import releases."""

import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ...corpus.releases.comparison import Changes, compare
from ...corpus.releases.contents import Contents
from ...corpus.releases.manifest import Selection, witness_path
from ...corpus.releases.packing import ARCHIVE_SUFFIXES, stem_of, write_archive, write_release_folder
from ...corpus.releases.part import ReleasePart
from ...engine.errors import InputError
from ...engine.wording import counted
from ...hunting.sides import is_published
from ...reports.suites.built_in import WRITERS
from ...reports.text.display import printable
from ..support.corpus_arguments import (
    NAMING,
    ContractFilter,
    FindingFilter,
    FoundInFilter,
    ReleaseArgument,
    Sha256Option,
    StateFilter,
    TargetFilter,
    open_named,
)
from ..support.output import JsonOption, ReferenceOption, attributes, err, print_result, table
from .corpus_check import check
from .corpus_suite import TEMPLATE, SuiteChoice, export_suite

# The database's libraries are slow to import and `check` needs no farm, so commands import them as needed.
app = typer.Typer()


class Form(StrEnum):
    """The forms in which a release can be written."""

    FOLDER = "folder"
    ARCHIVE = "archive"
    HTML = "html"
    PYTEST = "pytest"
    VITEST = "vitest"
    SQLLOGICTEST = "sqllogictest"


def _document(release: Contents) -> dict[str, Any]:
    manifest = release.manifest
    return (
        {"release": manifest.number, "sha256": release.sha256}
        | attributes(manifest, "recorded", "selection")
        | attributes(manifest.counts, "findings", "witnesses", "contracts")
    )


def _size(release: Contents) -> str:
    counts = release.manifest.counts
    nouns = {"finding": counts.findings, "witness": counts.witnesses, "contract": counts.contracts}
    return ", ".join(counted(number, noun) for noun, number in nouns.items())


def _own_systems(release: Contents) -> list[str]:
    """Return the specs of unpublished systems, as the best witness of each finding names them."""
    paths = (witness_path(finding.id, finding.variants[0].witness) for finding in release.findings())
    bundles = (json.loads(release.read(path)) for path in paths)
    specs = {bundle[side]["spec"] for bundle in bundles for side in ("target", "reference")}
    return sorted(spec for spec in specs if not is_published(spec))


@app.command()
def release(
    target: TargetFilter = None,
    contract: ContractFilter = None,
    state: StateFilter = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze the farm's contracts, witnesses and coverage as the next numbered release."""
    from ...corpus.database import open_farm
    from ...corpus.releases.stored import make_release

    with open_farm() as session:
        made = make_release(session, Selection(*(tuple(names or ()) for names in (target, contract, state))))
        private = _own_systems(made)
    if private:
        err.print(
            f"It names your own systems: {printable(', '.join(private))}. Leave them out with --target."
        )
    command = f"counterfarm corpus export {made.number} --out {stem_of(made)}.tar.gz"
    lines = (f"Release {made.number}: {_size(made)}.", f"sha256 {made.sha256}\n", f"  {command}")
    print_result(as_json, _document(made), *lines)


@app.command("list")
def list_(as_json: JsonOption = False) -> None:
    """List the farm's releases, the newest first."""
    from ...corpus.database import open_farm
    from ...corpus.releases.stored import list_releases

    with open_farm() as session:
        rows = [
            {"release": row.number, "recorded": row.summary["recorded"], **row.summary["counts"]}
            | {"imported": row.imported, "sha256": row.sha256}
            for row in list_releases(session)
        ]
    nothing = "No release yet. Make one with counterfarm corpus release."
    listing = table(list(rows[0]), (row.values() for row in rows)) if rows else nothing
    print_result(as_json, {"releases": rows}, listing)


def _change_lines(changes: Changes) -> Iterator[str]:
    gone = [*changes.removed, *changes.merged, *changes.filtered_out]
    for mark, entries in (("+", changes.added), ("-", gone), ("~", changes.changed)):
        for entry in entries:
            note = "; ".join(entry.changes) or entry.state
            yield f"{mark} {entry.id}  {entry.engine}: {entry.title}  ({note})"
    for mark, forms in (("+", changes.contracts_added), ("-", changes.contracts_removed)):
        yield from (f"{mark} contract {form.name}, version {form.version} ({form.hash})" for form in forms)
    for each in changes.coverage:
        features = f"{each.features_before:,} → {each.features_after:,} coverage states"
        traces = f"{each.traces_before:,} → {each.traces_after:,} traces"
        yield f"~ coverage of {each.engine} under {each.contract}: {features}, {traces}"


@app.command()
def diff(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=NAMING)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="The later release, named likewise.")],
    as_json: JsonOption = False,
) -> None:
    """Show the findings, contracts and coverage that changed between two releases."""
    with open_named(before) as old, open_named(after) as new:
        changes = compare(old, new)
    added, removed, changed = map(len, (changes.added, changes.removed, changes.changed))
    totals = f"Findings: {added:,} added, {removed:,} removed, {changed:,} changed."
    lines = [*_change_lines(changes), "The two releases hold the same." if changes.empty else totals]
    print_result(as_json, changes, *map(printable, lines))


def _check_suite_options(format: Form | None, suite: SuiteChoice) -> None:
    if suite.template and format:
        raise InputError("give --format or --template, and not both.")
    if suite != SuiteChoice() and not (suite.template or format in WRITERS):
        raise InputError(
            "a release is written whole. Filters, --target and --no-expected-failures are for a test suite:"
            f" add --template, or --format with one of {', '.join(WRITERS)}."
        )
    if suite.reference and not suite.target:
        raise InputError("--reference is used only in a replay. Add --target.")


@app.command()
def export(
    name: ReleaseArgument = "latest",
    path: Annotated[Path | None, typer.Argument(metavar="PATH", help="The same as --out.")] = None,
    place: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="Where to write it. Default: counterfarm-corpus-N."),
    ] = None,
    format: Annotated[
        Form | None,
        typer.Option(
            case_sensitive=False, help="Default: an archive for .tar.gz, .tar or .zip, else a folder."
        ),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a test suite through this Jinja template.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Write the suite for this system, from a replay as in `check`."),
    ] = None,
    reference: ReferenceOption = None,
    found_in: FoundInFilter = None,
    contract: ContractFilter = None,
    state: StateFilter = None,
    finding: FindingFilter = None,
    no_marks: Annotated[
        bool, typer.Option("--no-expected-failures", help="Let the tests of open findings fail.")
    ] = False,
    sha256: Sha256Option = None,
    as_json: JsonOption = False,
) -> None:
    """Write a release as a folder, an archive, a static site or a test suite."""
    if path and place:
        raise InputError("name the place to write once: as PATH or with --out.")
    part = ReleasePart(found_in or (), contract or (), state or (), finding or ())
    suite = SuiteChoice(template=template, part=part, target=target, reference=reference, marks=not no_marks)
    _check_suite_options(format, suite)
    with open_named(name, sha256) as chosen:
        if template or format in WRITERS:
            kind = format.value if format else TEMPLATE
            export_suite(chosen, place or path or Path(f"{stem_of(chosen)}-{kind}"), kind, suite, as_json)
            return
        suffix = {Form.ARCHIVE: ".tar.gz", Form.HTML: "-site"}.get(format or Form.FOLDER, "")
        place = place or path or Path(stem_of(chosen) + suffix)
        format = format or (Form.ARCHIVE if place.name.lower().endswith(ARCHIVE_SUFFIXES) else Form.FOLDER)
        if format is Form.HTML:
            from ...dashboards.recorded_site import write_site

            write_site(chosen, place)
        else:
            (write_archive if format is Form.ARCHIVE else write_release_folder)(chosen, place)
    document = _document(chosen) | {"path": place, "format": format}
    print_result(as_json, document, f"Wrote {place}: {_size(chosen)}.", f"sha256 {chosen.sha256}")


@app.command("import")
def import_(name: ReleaseArgument, sha256: Sha256Option = None, as_json: JsonOption = False) -> None:
    """Verify a release, then take all of it into the farm. Importing it again changes nothing."""
    from ...corpus.database import open_farm
    from ...corpus.releases.importing import import_release

    with open_named(name, sha256) as given, open_farm() as session:
        done = import_release(session, given)
    document = _document(given) | {"release": done.number} | attributes(done, "already_there", "new_findings")
    line = f"This farm has it already, as release {done.number}."
    if not done.already_there:
        added = counted(done.new_findings, "finding")
        line = f"Imported as release {done.number}: {_size(given)}. It added {added}."
    print_result(as_json, document, line)


app.command()(check)
