"""A witness's fingerprint, from the constructs and values that shrinking could not remove."""

from ..bench import Bench, Trial
from ..bundle import Fingerprint, short_hash
from ..calls.identity import identify_calls
from ..contract import Contract
from ..symptom import symptom_of
from ..tree import SCALARS, value_of, walk
from ..value_classes import value_classes

RECIPE = 1


def identify(bench: Bench, trial: Trial, contract: Contract) -> tuple[Trial, Fingerprint]:
    """The witness in its normal form, and what bug it shows."""
    if trial.plan.trace.language == "calls":
        return identify_calls(bench, trial, contract)
    assert trial.mismatch
    nodes = [node for root in trial.plan.trace.nodes for node in walk(root)]
    constructs = sorted({node.kind for node in nodes} - SCALARS)
    classes = sorted(
        {name for node in nodes if node.kind in SCALARS for name in value_classes(value_of(node))}
    )
    typed = sorted({node.kind for node in nodes if node.type and node.children})
    cause = [bench.target.info.engine, symptom_of(trial.mismatch), typed]
    title = f"{', '.join(typed) or trial.plan.trace.nodes[-1].kind}: {symptom_of(trial.mismatch)}"
    essentials = (*constructs, *classes)
    return trial, Fingerprint(RECIPE, short_hash(cause), short_hash([cause, essentials]), title, essentials)
