"""Holds a hunt against a folder of known findings, so that only news fails it."""

from collections.abc import Iterator

from ..engine.bench import Bench
from ..engine.bundle import Bundle
from ..engine.grouping.identity import identify
from ..engine.lab import failing
from ..engine.report import Report, Sighting, record
from ..engine.witness import confirm
from .known import Known, Standing


def _still_failing(bench: Bench, known: Known) -> Iterator[tuple[Bundle, Bundle]]:
    """Each known witness that fails on this bench, with the bundle that it makes here."""
    for bundle in known.bundles:
        palette = bench.palette(bundle.contract)
        runs_here = (
            bundle.trace.language in bench.reference.abilities.languages & bench.target.abilities.languages
        )
        if runs_here and (palette is None or palette.semantics == bundle.trace.semantics):
            if trial := failing(bench, bundle.trace, bundle.contract):
                trial, fingerprint = identify(bench, trial, bundle.contract)
                if here := confirm(bench, trial, bundle.contract, fingerprint, bundle.original, bundle.seed):
                    yield bundle, here


def recall(bench: Bench, known: Known, report: Report) -> list[Bundle]:
    """Replay what is known before searching, and return the open bugs that a search may steer around.

    A fixed bug that is back goes into the report. A witness keeps its finding even if it has another
    identity here, as it does under another name for the engine or a later grouping.
    """
    open_bugs: list[Bundle] = []
    for bundle, here in _still_failing(bench, known):
        known.also_known_as(bundle, here)
        if known.standing(here) is Standing.REGRESSED:
            record(report.sightings, here.fingerprint.variant, Sighting(here))
        else:
            open_bugs.append(here)
    return open_bugs
