"""Asks other engines a witness's question, to show whether the reference or the target is the odd one out."""

from contextlib import closing, suppress

from ..adapters.registry import open_system
from ..engine.bundle import Bundle, Vote
from ..engine.errors import InputError, MachineryError
from ..engine.language import language_named, plan_of
from ..engine.observation import Outcome
from ..engine.oracle import compare
from ..engine.system import System

VOTERS = ("sqlite", "postgres", "duckdb", "turso")


def _vote(voter: System, bundle: Bundle) -> Vote | None:
    trace, mismatch = bundle.trace, bundle.mismatch
    if trace.semantics not in voter.abilities.semantics:
        return None
    plan = plan_of(trace)
    answers = voter.run(plan)[: mismatch.step + 1]
    if len(answers) <= mismatch.step or any(answer.outcome is Outcome.UNSUPPORTED for answer in answers):
        return None
    comparison = language_named(trace.language).comparison(plan.steps[mismatch.step])
    sides = (("reference", mismatch.expected), ("target", mismatch.actual))
    agreed = (side for side, answer in sides if compare(answer, answers[-1], comparison) is None)
    return Vote(voter.info.label, next(agreed, "neither"))


def gather_votes(bundle: Bundle, *, slot: int = 0) -> list[Vote]:
    """An engine that will not install, or cannot run the witness, has no vote."""
    votes = []
    for name in VOTERS if bundle.trace.language == "relational" else ():
        if name not in (bundle.reference.engine, bundle.target.engine):
            with suppress(InputError, MachineryError), closing(open_system(name, slot=2 * slot)) as voter:
                votes.append(_vote(voter, bundle))
    return [vote for vote in votes if vote]
