"""Runs the candidates of a shrink on a pair of systems, and tells which of them still fail."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy

from ..errors import MachineryError
from ..model.contract import Contract
from ..model.observation import ErrorClass, Kind, Observation
from ..model.trace import Plan, Trace
from ..model.trial import Trial
from ..plugins.language import language_named, plan_of
from ..plugins.reproducer import Accept, Pass
from ..run.pair import SystemPair
from .shrinker import Shrinker

# A generated trace reaches its fixed point in a few hundred executions, so this stops only the extreme cases.
SHRINK_EXECUTIONS = 2500
# Each candidate that still hangs costs a whole deadline.
HANG_EXECUTIONS = 20
# One round of shrinking tries many of the short traces that the round before it did.
LONGEST_CACHED_TRACE = 10


class OutOfTimeError(Exception):
    """Raised from inside a shrink whose caller can wait no longer."""


def _is_malformed(expected: list[Observation]) -> bool:
    return any(answer.error == ErrorClass.INVALID for answer in expected[-1:])


class PairReproducer:
    """The `Reproducer` for a pair of systems. Its methods are described there.

    Once `overdue` is true, the next run raises OutOfTimeError. A trial fails only if it passes `only`.
    """

    def __init__(
        self,
        pair: SystemPair,
        contract: Contract,
        *,
        overdue: Callable[[], bool] = lambda: False,
        only: Callable[[Trial], bool] = lambda trial: True,
    ) -> None:
        self.pair, self.reference, self.target = pair, pair.reference, pair.target
        self.contract = contract
        self.executions = 0
        self._overdue, self._only = overdue, only
        self._trials: dict[Trace, Trial] = {}
        self._skips_malformed = False

    def expected(self, plan: Plan) -> list[Observation]:
        answers = self.pair.expected(plan, self.contract)
        return self.target.run(plan) if answers is None else answers

    def run(self, trace: Trace) -> Trial | None:
        if self._overdue():
            raise OutOfTimeError
        if trace in self._trials:
            return self._trials[trace]
        try:
            plan = plan_of(trace)
            expected = self.pair.expected(plan, self.contract)
            if self._skips_malformed and expected and _is_malformed(expected):
                return None
            self.executions += 1
            trial = self.pair.judged(plan, self.contract, expected)
        except MachineryError:
            return None
        if len(trace.operations) <= LONGEST_CACHED_TRACE:
            self._trials[trace] = trial
        return trial

    def failing(self, trace: Trace, accept: Accept = lambda mismatch: True) -> Trial | None:
        trial = self.run(trace)
        if trial is None or trial.mismatch is None or not accept(trial.mismatch):
            return None
        premise = language_named(trace.language).premise(trace, trial.mismatch)
        try:
            if premise and _is_malformed(self.expected(plan_of(premise))):
                return None
            determined = self.pair.determined(trial, self.contract)
            counted = self.pair.passed_by_base(trial, self.contract, determined)
        except MachineryError:
            return None
        return trial if trial.mismatch in counted and self._only(trial) else None

    def first_failing(self, traces: Iterable[Trace], accept: Accept) -> Trial | None:
        sound = (trace for trace in traces if language_named(trace.language).well_formed(trace))
        return next((trial for trace in sound if (trial := self.failing(trace, accept))), None)

    def keeping_to(self, only: Callable[[Trial], bool]) -> "PairReproducer":
        narrower = copy(self)
        narrower._only = lambda trial: self._only(trial) and only(trial)
        return narrower

    def simplified(self, trial: Trial, accept: Accept, passes: Sequence[Pass]) -> Trial:
        best, first = trial, trial.shown
        language = language_named(trial.trace.language)

        def fails(candidate: Trace) -> bool:
            nonlocal best
            found = self.failing(candidate, accept)
            if found is None or language.has_slipped(best, found):
                return False
            best = found
            return True

        # Many candidates name something that is gone. The target need not be asked about those.
        if not _is_malformed(trial.expected):
            self._skips_malformed = True
        trace = trial.trace
        budget = HANG_EXECUTIONS if first.kind is Kind.HANG else SHRINK_EXECUTIONS
        shrinker = Shrinker(trace, fails, budget=budget, well_formed=language.well_formed)
        shrinker.offer(trace.up_to(first.index), "truncate")
        reads = {
            step.index for step in trial.plan.steps if not (step.writes or step.probe or step.node.binds)
        }
        reads.discard(first.index)
        writes = (None if index in reads else node for index, node in enumerate(shrinker.best.nodes))
        shrinker.offer(shrinker.best.with_nodes(writes), "remove_reads")
        shrinker.shrink(passes)
        return best
