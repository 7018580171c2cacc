"""Exported tests, really run: red on a bad version of each built-in engine, and green on a good one."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from exported import installed, run_pytest, run_vitest, write
from given_traces import ID, S, confirmed, insert, like_across_lines, node, select, watch
from msgspec.structs import replace
from script_witnesses import right_join, witness

from counterfarm.engine.model.tree import Node


def turso_witness():
    script = (
        "CREATE TABLE p (a INT); CREATE INDEX i ON p (a); INSERT INTO p VALUES (1), (2);"
        "DELETE FROM p WHERE a > ('k' LIKE 'k' ESCAPE NULL); SELECT count(*) FROM p;"
    )
    return witness(script, "turso@0.6.1")


def duckdb_witness():
    script = (
        "CREATE TABLE p (z INT); INSERT INTO p VALUES (1), (2);"
        "SELECT a FROM (SELECT 5 AS a FROM p UNION SELECT 6) x WHERE a = 5;"
    )
    return witness(script, "duckdb@0.10.0")


@pytest.mark.parametrize(
    ("make", "package", "good"),
    [
        (right_join, "apsw", "3.55.0.0"),
        (turso_witness, "pyturso", "0.8.4"),
        (duckdb_witness, "duckdb", "2.0.1"),
    ],
)
def test_sql_engines(tmp_path, make, package, good):
    bundle = make()
    path = write(bundle, "pytest", tmp_path)
    assert run_pytest(path, package, bundle.target.version) == "red"
    assert run_pytest(path, *(() if package == "apsw" else (package, good))) == "green"


def test_postgres_is_red_on_a_wrong_expectation_and_left_clean(tmp_path, postgres_url):
    # The mutant is the reference here, so the expected answer is wrong and Postgres's is right.
    script = "CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (3); SELECT a / 2 FROM t;"
    wrong = witness(script, postgres_url, "mutant:real-division")
    last = wrong.steps[-1]
    right = replace(
        wrong, steps=(*wrong.steps[:-1], replace(last, expected=last.actual, actual=last.expected))
    )

    assert run_pytest(write(wrong, "pytest", tmp_path), DATABASE_URL=postgres_url) == "red"
    assert run_pytest(write(right, "pytest", tmp_path), DATABASE_URL=postgres_url) == "green"
    with psycopg.connect(postgres_url) as connection:
        assert not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname LIKE 'test%'").fetchall()


def test_a_users_driver_keeps_its_own_tables(tmp_path):
    bundle = like_across_lines("mutant:like-stops-at-newline")
    file = tmp_path / "theirs.db"
    with closing(sqlite3.connect(file)) as theirs:
        theirs.execute("CREATE TABLE mine (a)")
        on_driver = replace(bundle, target=replace(bundle.target, spec=f"dbapi:sqlite3?dsn={file}"))
        assert run_pytest(write(on_driver, "pytest", tmp_path)) == "green"
        assert theirs.execute("SELECT name FROM sqlite_master").fetchall() == [("mine",)]


def signed_cast(target):
    untyped = node("definitions", node("definition", value="id"), node("definition", value="s"))
    query = select([Node("cast_integer", "int", None, (S,))])
    return confirmed(
        target, "casts", insert((1, "-12")), query, table=node("create_table", untyped, value="t")
    )


def repeated_key(target):
    rows = insert((1, "a"), (1, "b"), kind="insert_or_replace")
    return confirmed(target, "live-queries", watch(select([ID, S])), rows)


@pytest.mark.parametrize(
    ("make", "bad", "good"),
    [
        (signed_cast, "powersync@0.36.0", "powersync@0.37.0"),
        (like_across_lines, "zero@1.6.1", "zero@1.7.0"),
        (like_across_lines, "tanstack-db@0.5.26", "tanstack-db@0.5.27"),
        (repeated_key, "dexie@4.0.7", "dexie@4.0.8"),
    ],
)
def test_sync_engines(tmp_path, make, bad, good):
    path = write(make(bad), "vitest", tmp_path)
    assert run_vitest(path, installed(bad).folder) == "red"
    assert run_vitest(path, installed(good).folder) == "green"
