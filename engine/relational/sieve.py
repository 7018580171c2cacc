"""Keeps the best of a trace's reads, for a target on which a read costs far more than drawing one does."""

from collections import Counter, defaultdict
from math import log2
from random import Random

from ..observation import Observation
from ..reached import count_unreached
from ..trace import Plan, Trace
from .construct import Role
from .coverage import read_features, view_changes, view_features
from .table import with_role

# Against 1 for giving rows. Enough that some reads without rows stay, since a target may invent some.
LUCK = 1.5
MOST_CHANGES = 4


def sifted(
    plan: Plan, observations: list[Observation], surplus: int, reached: bytes, random: Random
) -> Trace:
    """One read in `surplus` stays, mostly for giving rows, reaching new states or having a lively view."""
    queries = with_role(Role.QUERY)
    asked = Counter(id(node) for node in plan.trace.operations)
    changes: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for watch, effect, write in view_changes(plan, observations):
        changes[id(watch)].append((effect, write))
    scores: dict[int, float] = {}
    for step, answer in zip(plan.steps, observations, strict=False):
        node = step.node
        # A query that is asked again is there to catch a stale answer.
        if step.probe or not (node.binds or node.kind in queries) or asked[id(node)] > 1:
            continue
        seen = changes[id(node)]
        news = count_unreached(reached, read_features(node, answer) | view_features(node, seen))
        lively = bool(answer.rows) + min(len(seen), MOST_CHANGES) / 2
        scores[step.index] = lively + log2(1 + news) / 2 + LUCK * random.random() if answer.succeeded else 0
    dropped = set(sorted(scores, key=scores.__getitem__)[: len(scores) * (surplus - 1) // surplus])
    return plan.trace.with_nodes(None if at in dropped else node for at, node in enumerate(plan.trace.nodes))
