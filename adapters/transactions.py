"""Follows a plan's transactions, for engines in which they work otherwise than in SQLite."""

from ..engine.observation import ErrorClass, Observation, Outcome
from ..engine.script.statements import traits
from ..engine.trace import Plan, Step
from .hosts.stepping import OUTSIDE, READ_INSIDE, WRITE_INSIDE


def _misplaced(message: str) -> Observation:
    return Observation(Outcome.ERROR, error=ErrorClass.TRANSACTION.value, message=message)


# Postgres only warns of the first three, and like SQLite changes nothing.
_MISPLACED = {
    ("begin", True): _misplaced("there is already a transaction in progress"),
    ("commit", False): _misplaced("there is no transaction in progress"),
    ("rollback", False): _misplaced("there is no transaction in progress"),
    ("savepoint", False): Observation(Outcome.UNSUPPORTED, message="a savepoint outside a transaction"),
}
_CONTROLS = frozenset({"begin", "commit", "rollback", "savepoint"})


def _control(step: Step) -> str:
    return traits(str(step.node.value)).control if step.node.kind == "verbatim" else step.node.kind


def follow_transactions(plan: Plan, withheld: dict[int, Observation]) -> str:
    """One letter a step, for where it leaves the connection. Misplaced controls are added to `withheld`."""
    places, inside = [], False
    for position, step in enumerate(plan.steps):
        if step.writes and position not in withheld and (control := _control(step)) in _CONTROLS:
            if (control, inside) in _MISPLACED:
                withheld[position] = _MISPLACED[control, inside]
            else:
                inside = control in ("begin", "savepoint")
        places.append(OUTSIDE if not inside else WRITE_INSIDE if step.writes else READ_INSIDE)
    return "".join(places)


def silent_steps(plan: Plan) -> list[int]:
    """The writes that have no rows to give. DuckDB answers those with a count, which is no part of SQL."""
    return [
        position
        for position, step in enumerate(plan.steps)
        if step.writes
        and not (
            traits(str(step.node.value)).answers
            if step.node.kind == "verbatim"
            else step.node.child("returning")
        )
    ]
