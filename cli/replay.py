"""`counterfarm replay`, `minimize` and `verify`: the commands that take one trace."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..engine.bundle import AlteredBundleError
from ..engine.observation import Verdict
from ..engine.symptom import symptom_of
from ..engine.witness import Replay
from ..engine.witness import replay as replay_trace
from ..hunting.sides import open_bench
from ..hunting.store import Store
from ..hunting.subject import Subject, minimize_subject, read_subject, subject_of
from ..hunting.votes import votes_on
from ..reports.bounds import counted
from ..reports.display import printable, show_votes
from ..reports.terminal import show_steps
from .arguments import DEFAULT_OUT, BundleArgument, OutOption, load_bundle, names_a_finding
from .hunt import finish
from .output import JsonOption, ReferenceOption, TargetOption, leave, out, print_json
from .status import Status

FileArgument = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A bundle, an SQL script, or a finding's id where a farm is running."
    ),
]


def _subject(place: str, reference: str | None, target: str | None) -> Subject:
    if names_a_finding(place):
        return subject_of(load_bundle(place), reference, target)
    return read_subject(Path(place), reference, target)


def _run(subject: Subject, *, quiet: bool, with_votes: bool = False) -> tuple[Replay, dict[str, Any]]:
    with open_bench(subject.reference, subject.target) as bench:
        result = replay_trace(bench, subject.trace, subject.contract)
    reference, target = bench.reference.info, bench.target.info
    mismatch = result.mismatch
    votes = (
        votes_on(subject.trace, result.steps, mismatch, reference, target) if with_votes and mismatch else []
    )
    if not quiet:
        sides = f"{target.label} against {reference.label}"
        if mismatch:
            out.print(show_steps(subject.trace, result.steps, reference.label, target.label))
            out.print(*show_votes(votes), f"witnessed: {mismatch.kind} in {sides}.", sep="\n")
        elif result.reason:
            out.print(f"inconclusive: {printable(result.reason)}")
        else:
            length = counted(len(subject.trace.operations), "operation")
            out.print(f"no_witness: {sides}. Bounds: this one trace of {length}, one client.")
    return result, {
        "verdict": result.verdict,
        "kind": mismatch and mismatch.kind,
        "reason": result.reason,
        "reference": reference.spec,
        "target": target.spec,
        "statement": mismatch and result.steps[-1].text,
        "expected": mismatch and mismatch.expected,
        "actual": mismatch and mismatch.actual,
        "votes": votes,
    }


def replay(
    file: FileArgument,
    target: TargetOption = None,
    reference: ReferenceOption = None,
    votes: Annotated[
        bool, typer.Option("--votes", help="Ask the other engines too. It installs those that are missing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a bundle or an SQL script on both systems, and compare every answer."""
    result, document = _run(_subject(file, reference, target), quiet=as_json, with_votes=votes)
    if as_json:
        print_json(document)
    leave(result.verdict)


def minimize(
    file: FileArgument,
    target: TargetOption = None,
    reference: ReferenceOption = None,
    folder: OutOption = DEFAULT_OUT,
    as_json: JsonOption = False,
) -> None:
    """Shrink a bundle or an SQL script to the simplest witness of the same mismatch."""
    store = Store(folder)
    finish(minimize_subject(_subject(file, reference, target)), store, as_json=as_json)


def verify(
    place: BundleArgument,
    target: TargetOption = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a bundle's digest, then replay it. Exits 0 when it is intact and its bug still reproduces.

    A digest is no signature: anyone can make a new one. The replay is the proof.
    """
    try:
        bundle = load_bundle(place)
    except AlteredBundleError as error:
        if as_json:
            print_json({"intact": False, "reproduced": False, "reason": str(error)})
        else:
            out.print(f"not intact: {error}")
        raise typer.Exit(Status.FAILED) from error
    result, document = _run(subject_of(bundle, reference, target), quiet=as_json)
    reproduced = result.mismatch is not None and symptom_of(result.mismatch) == symptom_of(bundle.mismatch)
    if as_json:
        print_json({"intact": True, "reproduced": reproduced, **document})
    else:
        out.print(f"The bundle is intact, and its mismatch {'was' if reproduced else 'was not'} reproduced.")
    if result.verdict is Verdict.INCONCLUSIVE:
        leave(result.verdict)
    raise typer.Exit(Status.SUCCESS if reproduced else Status.FAILED)
