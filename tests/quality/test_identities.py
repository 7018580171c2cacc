"""Witnesses of one bug in SQLite 3.41 that look different, and still make one finding."""

import pytest

from counterfarm.engine.languages.relational.grammar.builders import build, condition
from counterfarm.engine.languages.relational.shrink.trees import insert_of
from counterfarm.engine.loading.catalog import find_contract
from counterfarm.engine.model.trace import Trace
from counterfarm.engine.model.tree import Node, literal
from counterfarm.engine.shrink.pipeline import minimize
from counterfarm.hunting.sides import open_pair

TABLE = build("table", "t")


def column(name):
    return Node("column", "int", name)


def select(output, source, *clauses):
    return build("select", build("columns", output), build("from", source), *clauses)


def trace(definitions, rows, *operations):
    table = build("create_table", "t", build("definitions", *definitions))
    names = [definition.value for definition in definitions][: len(rows[0])]
    inserts = insert_of("t", names, [[literal(value) for value in row] for row in rows])
    return Trace("relational", "sqlite", (table,), (*inserts, *operations), 1)


@pytest.fixture(scope="module")
def fingerprint():
    with open_pair("sqlite", "sqlite@3.41.0.0") as pair:
        yield lambda trace: minimize(pair, trace, find_contract("queries")).fingerprint


def test_a_write_that_rereads_its_table_is_one_finding_whatever_its_subquery(fingerprint):
    def update(test):
        change = build("update", "t", build("set", build("assign", "b", literal(1))), build("where", test))
        return trace([build("definition", "a"), build("definition", "b")], [(1, 2)] * 3, change)

    def matches(output):
        test = condition("equal", column("x.b"), column("t.a"))
        return select(output, build("source", "x", TABLE), build("where", test))

    absent = fingerprint(update(condition("not_exists", matches(literal(0)))))
    count = Node("count", "int", None, (literal(0),))
    none = fingerprint(update(condition("in_query", literal(0), matches(count))))
    assert absent.cause.cures == ("same table",)
    assert absent.cause.explains(none.cause)
    assert absent.variant != none.variant
    assert absent.title == "UPDATE with NOT EXISTS and one table used twice stores NULL instead of 0"
