"""The experiments that a language may run while it shrinks or identifies a failing trace."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from ..model.contract import Contract
from ..model.observation import Mismatch, Observation
from ..model.system import System
from ..model.trace import Plan, Trace
from ..model.trial import Trial

# A shrinking pass yields simpler candidates for a trace, the boldest first.
Pass = Callable[[Trace], Iterator[Trace]]
# Says whether a candidate's mismatch still counts as the one being shrunk.
Accept = Callable[[Mismatch], bool]


class Reproducer(Protocol):
    """Runs candidate traces on one pair of systems, under one contract."""

    contract: Contract
    reference: System
    target: System
    executions: int  # How many traces it has run.

    def expected(self, plan: Plan) -> list[Observation]:
        """Return the reference's answers to a plan, or the target's if the checker needs no reference."""
        ...

    def run(self, trace: Trace) -> Trial | None:
        """Return the trace's trial, or None if it could not be judged."""
        ...

    def failing(self, trace: Trace, accept: Accept = ...) -> Trial | None:
        """Return the trace's trial if its first mismatch is accepted and is no false alarm."""
        ...

    def first_failing(self, traces: Iterable[Trace], accept: Accept) -> Trial | None:
        """Return the trial of the first well-formed trace that fails."""
        ...

    def keeping_to(self, only: Callable[[Trial], bool]) -> "Reproducer":
        """Return a reproducer for which a trial fails only if it also passes a test."""
        ...

    def simplified(self, trial: Trial, accept: Accept, passes: Sequence[Pass]) -> Trial:
        """Return the trial of the simplest trace that the passes reach while its mismatch is accepted."""
        ...
