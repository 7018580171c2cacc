"""Whether a system gives one trace the same answers every time. One that does not can witness nothing."""

from random import Random
from typing import NamedTuple

from .. import values
from ..contract import Contract
from ..errors import MachineryError
from ..language import plan_of
from ..observation import Kind, Observation, Outcome
from ..system import System
from ..trace import Plan
from .checker import Judge
from .declarations import catalogue_of
from .generation import generate, questions
from .nodes import name_of, show_call

SAMPLE_TRACES = 4
_MOST_QUOTED = 80


class UnsteadyError(MachineryError):
    """The message names the cause and its cure."""


class NotResetError(UnsteadyError):
    pass


class _Wobble(NamedTuple):
    """The first step at which two runs of one plan part."""

    story: str
    place: str
    kind: Kind


def _quoted(answer: Observation) -> str:
    text = (
        values.dumps(answer.value)
        if answer.outcome is Outcome.VALUE
        else answer.error or answer.outcome.value
    )
    return text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}…"


def _wobble(
    plan: Plan, contract: Contract, first: list[Observation], second: list[Observation]
) -> _Wobble | None:
    judge = Judge(catalogue_of(contract), contract.compare)
    for step, one, other in zip(plan.steps, first, second, strict=False):
        if kind := judge.differ(step, one, other):
            place = ".".join(judge.matcher.where) or name_of(step.node)
            return _Wobble(f"{show_call(step.node)} gave {_quoted(one)}, then {_quoted(other)}", place, kind)
    return None


def _leftovers(system: System, contract: Contract, plan: Plan) -> _Wobble | None:
    """How reads on a system that was just reset depend on the trace before, if they do."""
    catalogue = catalogue_of(contract)
    asking = plan_of(questions(catalogue, Random(0)))
    before = system.run(asking)
    if any(_wobble(asking, contract, before, system.run(asking)) for _ in range(3)):
        return None
    for writing in (plan, *sample_plans(contract)):
        system.run(writing)
        after = system.run(asking)
        if wobble := _wobble(asking, contract, before, after):
            return None if _wobble(asking, contract, after, system.run(asking)) else wobble
    return None


def _cause(system: System, contract: Contract, plan: Plan, wobble: _Wobble) -> UnsteadyError:
    label = system.info.label
    left = _leftovers(system, contract, plan)
    if not left and _only_fresh_runs_agree(system, contract, plan):
        left = wobble
    if left:
        return NotResetError(
            f"{label} does not reset between traces: {left.story} in a later trace. Each trace must start"
            " empty, so have its reset clear whatever outlives it: class or module variables, files, tables."
        )
    key = "unordered" if wobble.kind is Kind.ORDERING_DRIFT else "ids, loose or ignore"
    return UnsteadyError(
        f"{label} answers differently each time the same trace runs: {wobble.story}. Make it deterministic,"
        f' or if that value may vary, list "{wobble.place}" under {key} in the contract\'s compare.'
    )


def _only_fresh_runs_agree(system: System, contract: Contract, plan: Plan) -> bool:
    fresh = system.confirm(plan)
    for _ in range(3):
        if not _wobble(plan, contract, fresh, system.run(plan)):
            return False
        if _wobble(plan, contract, fresh, system.confirm(plan)):
            return False
    return True


def sample_plans(contract: Contract) -> list[Plan]:
    seeds = (Random(f"sample {number}") for number in range(SAMPLE_TRACES))
    return [plan_of(generate(catalogue_of(contract), frozenset(), random)) for random in seeds]


def check_repeats(
    system: System, contract: Contract, plan: Plan, seen: list[Observation], times: int
) -> None:
    """Run the plan again, and raise UnsteadyError unless it gives what was seen."""
    if seen and seen[-1].outcome in (Outcome.CRASH, Outcome.HANG):
        return  # The supervisor has already made it happen twice.
    for _ in range(times):
        if wobble := _wobble(plan, contract, seen, system.run(plan)):
            raise _cause(system, contract, plan, wobble)


def check_steady(system: System, contract: Contract) -> None:
    """Try a few traces twice over, before a search relies on the system."""
    plans = sample_plans(contract)
    for plan, seen in zip(plans, [system.run(plan) for plan in plans], strict=True):
        check_repeats(system, contract, plan, seen, 1)
