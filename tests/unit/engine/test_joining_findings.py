"""Which causes explain which."""

from itertools import permutations

import pytest

from counterfarm.engine.model.cause import Cause, finding_ids


def cause(*needs, cures=(), survives=(), symptom="wrong data"):
    return Cause(symptom, needs, cures, survives)


@pytest.mark.parametrize(
    ("known", "new", "is_explained"),
    [
        (cause("join"), cause("join", "limit"), True),
        (cause("join", "limit"), cause("join"), False),
        (cause("join"), cause("join", symptom="no such column"), False),
        (cause("join", cures=("a",)), cause("join", "limit", cures=("a", "b")), True),
        (cause("join", cures=("a",)), cause("join", "limit"), False),
        (cause("join"), cause("join", "limit", cures=("a",)), False),
        (cause("join"), cause("join", cures=("a",)), True),
        (cause("join", "limit", cures=("a",)), cause("join", "limit", "view"), True),
        (cause("join", "limit", cures=("a",)), cause("join", "limit", "view", survives=("a",)), False),
        (Cause(), Cause(), False),
    ],
)
def test_a_cause_explains_a_witness_with_its_needs_and_its_cure(known, new, is_explained):
    assert known.explains(new) is is_explained


def test_findings_do_not_depend_on_the_order_of_their_witnesses():
    causes = {"a": cause("join"), "b": cause("join", "limit"), "c": cause("join", "view"), "d": cause("view")}
    results = [finding_ids(dict(order)) for order in permutations(causes.items())]
    assert all(each == {"a": "a", "b": "a", "c": "d", "d": "d"} for each in results)
