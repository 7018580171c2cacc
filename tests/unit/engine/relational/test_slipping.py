"""Shrinking stays with the bug that it started from, when a simpler one lies next to it."""

from faulty import faulty_pair, kinds
from short_sql import FROM_T, call, clause, insert, join, select, source, table, trace, truth

from counterfarm.engine.languages.relational.grammar.builders import build
from counterfarm.engine.languages.relational.shrink.trees import find
from counterfarm.engine.loading.catalog import find_contract
from counterfarm.engine.model.observation import Kind
from counterfarm.engine.shrink.pipeline import minimize

QUERIES = find_contract("queries")


def shrunk(query, fault):
    with faulty_pair(returns=fault) as pair:
        return minimize(pair, trace(table("t", "a"), insert("t", "a", [5], [7]), query), QUERIES)


def test_a_join_is_not_given_a_constant_condition():
    def fault(query, rows):
        tests = find([query], "on")
        return [] if any("is" in kinds(test) or "column" not in kinds(test) for test in tests) else rows

    witness = shrunk(select(["x.a"], join("left_join", truth("is", "x.a", "y.a"))), fault)
    assert "is" in kinds(witness.trace.nodes[-1])


def test_a_row_is_not_given_a_key_that_has_a_bug_of_its_own():
    def fault(query, rows):
        if {"where", "greater", "column"} <= kinds(query):
            return []
        return [row for row in rows if row[0] != 0] if "column" in kinds(query) else rows

    query = select(["id"], FROM_T, clause("where", truth("greater", "id", -3)))
    original = trace(table("t", "id"), insert("t", ["id"], [5]), query, semantics="live")
    with faulty_pair(returns=fault) as pair:
        assert "greater" in kinds(minimize(pair, original, QUERIES).trace.nodes[-1])


def test_a_wrong_total_does_not_become_the_missing_row_of_an_empty_table():
    def fault(query, rows):
        if "sum" not in kinds(query):
            return rows
        return [(total + 1 if total > 10 else total,) for (total,) in rows if total is not None]

    assert shrunk(select([call("sum", "a")], FROM_T), fault).mismatch.kind is Kind.VALUE_DRIFT


def test_a_column_keeps_its_source_though_sqlite_would_not_look_it_up():
    def fault(query, rows):
        return [(1,)] if {"and", "column"} <= kinds(query) else rows

    query = select([3], build("from", source("x")), clause("where", truth("and", "x.a", 0)))
    assert "table" in kinds(shrunk(query, fault).trace.nodes[-1])


def test_a_view_that_the_target_refuses_stays_a_valid_one():
    query = select([0], build("from", source("x"), build("join", source("y"), build("using", "b"))))
    original = trace(table("t", "a", "b"), build("create_view", "v1", query))
    with faulty_pair(refuses=lambda statement: {"create_view", "using"} <= kinds(statement)) as pair:
        nodes = minimize(pair, original, QUERIES).trace.nodes
    [using] = find(nodes, "using")
    assert using.value in {part.value for part in find(nodes, "definition")}
