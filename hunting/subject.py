"""A trace to replay or shrink, from a bundle or an SQL script, with the systems to run it on."""

from pathlib import Path

from msgspec import Struct

from ..engine.bundle import MAX_BUNDLE_BYTES, Bundle, decode_bundle
from ..engine.contract import Contract
from ..engine.documents import read_text
from ..engine.errors import InputError
from ..engine.observation import Verdict
from ..engine.report import Sighting, Tally
from ..engine.script.reading import SCRIPT_CONTRACT, read_script
from ..engine.trace import Trace
from ..engine.witness import minimize, replay
from .hunt import Haul
from .sides import DEFAULT_REFERENCE, open_bench, sides_of


class Subject(Struct, frozen=True):
    trace: Trace
    contract: Contract
    reference: str
    target: str
    bundle: Bundle | None = None


def subject_of(bundle: Bundle, reference: str | None = None, target: str | None = None) -> Subject:
    return Subject(bundle.trace, bundle.contract, *sides_of(bundle, reference, target), bundle)


def read_subject(path: Path, reference: str | None = None, target: str | None = None) -> Subject:
    text = read_text(path, MAX_BUNDLE_BYTES)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return subject_of(decode_bundle(text, str(path)), reference, target)
    trace = read_script(text, str(path))
    if not target:
        raise InputError(f"{path}: a script does not say what to test. Add --target, such as turso@latest.")
    return Subject(trace, SCRIPT_CONTRACT, reference or DEFAULT_REFERENCE, target)


def minimize_subject(subject: Subject) -> Haul:
    """Shrink one trace, and report on it as a hunt of that one trace would."""
    contract = subject.contract
    with open_bench(subject.reference, subject.target) as bench:
        started = bench.clock()
        haul = Haul(reference=bench.reference.info, target=bench.target.info, contracts=[contract])
        seen = replay(bench, subject.trace, contract)
        operations = len(subject.trace.operations)
        first = len(subject.trace.schema)
        ran = [step for step in seen.steps if not step.probe and step.index >= first]
        succeeded = sum(step.expected.succeeded and step.actual.succeeded for step in ran)
        tally = haul.report.tallies[contract.name] = Tally(1, operations, succeeded)
        haul.cut_short = seen.reason
        if seen.verdict is Verdict.WITNESSED:
            seed = subject.bundle.seed if subject.bundle else None
            if bundle := minimize(bench, subject.trace, contract, seed):
                haul.report.sightings[bundle.fingerprint.variant] = Sighting.of(
                    bundle, 1, bench.clock() - started
                )
            else:
                tally.unconfirmed += 1
        tally.cpu_seconds = bench.clock() - started
    return haul
