"""Signs that a simpler trace fails for another reason than the one before it."""

from collections.abc import Iterator

from ..observation import Kind, Mismatch
from ..trace import Plan
from ..tree import Node, walk
from .soundness import conjuncts, summarises

_OPPOSITES = {Kind.MISSING_ROWS, Kind.UNEXPECTED_ROWS}


def _joining_selects(plan: Plan) -> Iterator[Node]:
    parts = (part for root in plan.trace.operations for part in walk(root) if part.kind == "select")
    return (select for select in parts if (sources := select.child("from")) and sources.children[1:])


def _constant_conditions(plan: Plan) -> int:
    """Beside a join. A planner treats these by rules of their own, which have their own bugs."""
    clauses = (
        clause
        for select in _joining_selects(plan)
        for part in select.children
        for clause in (part, *(join.child("on") for join in part.children))
        if clause and clause.kind in ("on", "where")
    )
    tests = (test for clause in clauses for test in conjuncts(clause))
    return sum(
        test.kind == "in_nothing" or not any(part.kind in ("column", "select") for part in walk(test))
        for test in tests
    )


def has_slipped(before: Plan, was: Mismatch, after: Plan, now: Mismatch) -> bool:
    if _constant_conditions(after) > _constant_conditions(before):
        return True
    if was.kind is now.kind:
        return False
    if {was.kind, now.kind} == _OPPOSITES and any(_joining_selects(after)):
        return True
    # On other rows, a wrong sum and a wrong number of groups have different causes.
    asked = after.steps[now.step].node
    query = asked.children[0] if asked.binds else asked
    return asked == before.steps[was.step].node and query.kind == "select" and summarises(query)
