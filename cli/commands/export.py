"""The `counterfarm export` command, which prints a witness as a test or a report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...corpus.releases.contents import record_beside
from ...reports.exports.formats import FORMATS, MARKDOWN, export_bundle, format_named
from ..support.arguments import BundleArgument, load_bundle, names_a_finding


def _farm_report(finding: str) -> str:
    # The database's libraries are slow to import, and a bundle's file needs none of them.
    from ...corpus.database import open_farm
    from ...corpus.finding_reports import finding_report

    with open_farm() as session:
        return finding_report(session, finding).markdown


def export(
    place: BundleArgument,
    format: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")],
) -> None:
    """Print a bundle as a regression test or a bug report. Nothing is run or installed."""
    chosen = format_named(format)
    if chosen is MARKDOWN and names_a_finding(place):
        text = _farm_report(place.lower())
    else:
        finding = record_beside(Path(place)) if chosen is MARKDOWN else None
        text = export_bundle(load_bundle(place), chosen.name, finding)
    # As bytes, so that neither the locale nor the platform's line endings can change a statement.
    sys.stdout.buffer.write(text.encode())
