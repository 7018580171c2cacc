"""`sqlite-lib:` and `sqlite-shell:`, on the system's SQLite and on faulty builds that are made from it."""

import ctypes.util
import math
import re
import subprocess
import sys
from types import SimpleNamespace

import exported
import native_builds
import pytest
from msgspec.structs import replace
from script_witnesses import witness
from sql_helpers import answers, hunt, opened, rows

from counterfarm.adapters.hosts.shell_check import check_shell
from counterfarm.adapters.registry.spec import parse_spec
from counterfarm.adapters.sql.capabilities import plain_plan
from counterfarm.engine.errors import InputError
from counterfarm.engine.languages.relational.grammar.samples import BASE, samples
from counterfarm.engine.loading.catalog import find_contract
from counterfarm.engine.model.bundle import encode_bundle
from counterfarm.engine.model.observation import Outcome
from counterfarm.hunting.conformance import CheckStatus, check_adapter
from counterfarm.hunting.sides import sides_of
from counterfarm.reports.exports.formats import export_bundle

WRONG_MAX = "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2); SELECT max(a) FROM t;"


def system_library():
    """The path of the system's library, from a process that has loaded it."""
    load = f"import ctypes; ctypes.CDLL({ctypes.util.find_library('sqlite3')!r})"
    code = f"{load}; print(open('/proc/self/maps').read())"
    return re.search(
        r"/\S*libsqlite3\.so\S*", subprocess.check_output([sys.executable, "-c", code], text=True)
    )[0]


@pytest.fixture(scope="module", params=["lib", "shell"])
def builds(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    if request.param == "lib":
        return SimpleNamespace(
            system=f"sqlite-lib:{system_library()}",
            good=native_builds.library(folder / "good"),
            faulty=native_builds.library(folder / "faulty", "FAULTY"),
            variable="SQLITE_LIB",
        )
    return SimpleNamespace(
        system="sqlite-shell:sqlite3",
        good=native_builds.shell(folder / "good"),
        faulty=native_builds.shell(folder / "faulty", native_builds.FAULTS),
        variable="SQLITE_SHELL",
    )


@pytest.fixture(scope="module")
def good(builds):
    with opened(builds.good) as system:
        yield system


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT NULL, 1, 1.0, '1', x'31', '', x'', 'NULL'", [(None, 1, 1.0, "1", b"1", "", b"", "NULL")]),
        ("SELECT 0.1 + 0.2, -9e999, 1 << 63", [(0.1 + 0.2, -math.inf, -(2**63))]),
        ("SELECT 'a''\n,é😀' || char(13, 10, 1), x'000aff'", [("a'\n,é😀\r\n\1", b"\0\n\xff")]),
        ("SELECT 'Error: near line 1: no' -- A comment", [("Error: near line 1: no",)]),
        ("VALUES (char(0, 98), 1), (char(0, 97), 1), ('', 2.0)", [("\0b", 1), ("\0a", 1), ("", 2.0)]),
        ("SELECT hex(zeroblob(100000))", [("00" * 100000,)]),
        (f"SELECT length('{'x' * 200000}')", [(200000,)]),
    ],
    ids=["types", "numbers", "text", "like an error", "NULs", "long answer", "long statement"],
)
def test_values_come_back_exactly(good, sql, expected):
    assert repr(rows(good, sql)) == repr(expected)


def test_each_error_belongs_to_its_statement_and_is_classed_as_in_sqlite(good):
    script = """
        CREATE TABLE t (a UNIQUE);
        CREATE TRIGGER r BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'it''s kept'); END;
        INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); SELECT missing FROM t; DELETE FROM t; COMMIT;
        SELECT 1 UNION ALL SELECT abs(1 << 63); SELECT a FROM t;
    """
    with opened("sqlite") as sqlite:
        expected = [(it.outcome, it.error, it.message) for it in answers(sqlite, script)]
    assert [(it.outcome, it.error, it.message) for it in answers(good, script)] == expected
    assert [error for _, error, _ in expected if error] == [
        *("constraint", "invalid", "constraint", "transaction", "overflow")
    ]


def test_sql_cannot_touch_files_and_a_flood_is_no_finding(good, tmp_path):
    script = f"""
        ATTACH '{tmp_path}/a' AS a; VACUUM INTO '{tmp_path}/b'; SELECT writefile('{tmp_path}/c', 'c');
        SELECT CAST(x'ff' AS TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT zeroblob(100) FROM n;
    """
    assert [it.outcome for it in answers(good, script)] == [Outcome.UNSUPPORTED] * 5
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("builds", ["shell"], indirect=True)
def test_a_shell_does_not_pass_off_cut_text_from_a_write(good):
    *_, plain, cut, stored = answers(
        good,
        "CREATE TABLE t (a); INSERT INTO t VALUES ('a') RETURNING a;"
        "INSERT INTO t VALUES (char(97, 0)) RETURNING a; SELECT a FROM t;",
    )
    assert (plain.rows, cut.outcome, stored.rows) == ([["a"]], Outcome.UNSUPPORTED, [["a"], ["a\0"]])


def test_a_crash_or_a_hang_is_the_answer_of_its_step(builds):
    with opened(f"{builds.faulty}?deadline=0.2") as system:
        first, crash = answers(system, "SELECT 1; SELECT 'crash_here'; SELECT 2;")
        assert (first.rows, crash.outcome, crash.message) == ([[1]], Outcome.CRASH, "SIGABRT")
        assert [it.outcome for it in answers(system, "SELECT 1; SELECT 'hang_here';")][1:] == [Outcome.HANG]
        assert rows(system, "SELECT 3;") == [(3,)]


def test_a_file_is_reopened_and_the_adapter_passes_its_check(builds):
    spec = f"{builds.system}?storage=file&scan=reversed"
    system, checks = check_adapter(spec, [find_contract("crud")])
    assert [one for one in checks if one.standing is not CheckStatus.PASSED] == []
    assert "reopen" in system.abilities.constructs
    plan = plain_plan(BASE + samples()["reopen"])
    with opened(spec) as system:
        assert rows(system, "SELECT * FROM pragma_reverse_unordered_selects;") == [(1,)]
        # A temporary table lasts as long as its connection, which an open transaction keeps.
        for before, lasts in (("SELECT 1", False), ("BEGIN", True)):
            steps = ["CREATE TEMP TABLE t (a)", before, "SELECT 1", "SELECT * FROM t"]
            request = system.request(plan) | {"steps": steps, "reopens": [2]}
            assert system.supervisor.run(request)[-1].succeeded is lasts


def test_a_shell_and_its_own_library_give_no_false_alarm():
    result = hunt("sqlite-shell:sqlite3?storage=file", seeds=22, reference=f"sqlite-lib:{system_library()}")
    assert (result.verdict, result.report.witnesses) == ("no_witness", {})


def test_builds_of_one_engine_differ_in_their_version(builds, good):
    faulty = witness(WRONG_MAX, builds.faulty).target
    assert faulty.engine == good.info.engine
    assert faulty.version != good.info.version


def test_a_shell_is_known_by_the_program_behind_its_script(tmp_path):
    files = check_shell(parse_spec(native_builds.shell(tmp_path)).address).engine_files
    assert files[0].endswith("/sqlite3")


def test_an_exported_test_fails_on_the_faulty_build_alone(builds, tmp_path):
    path = exported.write(witness(WRONG_MAX, builds.faulty), "pytest", tmp_path)
    for spec, colour in ((builds.faulty, "red"), (builds.good, "green")):
        assert exported.run_pytest(path, **{builds.variable: parse_spec(spec).address}) == colour


def test_a_bundle_chooses_no_build_and_puts_no_command_into_an_export(builds):
    bundle = witness(WRONG_MAX, builds.faulty)
    with pytest.raises(InputError, match="a bundle may not choose code"):
        sides_of(bundle, None, None)
    assert f'BUILD = os.environ["{builds.variable}"]\n' in export_bundle(bundle, "pytest")
    with pytest.raises(InputError, match="never sent"):
        export_bundle(replace(bundle, setup=("SELECT 1;\n.shell date",)), "pytest")


@pytest.mark.parametrize("builds", ["lib"], indirect=True)
def test_a_fix_is_proved_between_two_builds(builds, cli):
    bundle = witness(WRONG_MAX, builds.faulty)
    (cli.folder / "witness.json").write_bytes(encode_bundle(bundle))
    sides = ("--base", builds.faulty, "--head", builds.good)
    assert (
        cli("prove", "fix", "witness.json", *sides, "--traces", 10, "--json", status=0).json["verdict"]
        == "fixed"
    )


def test_an_unfit_library_is_refused_with_the_reason(tmp_path):
    (tmp_path / "text.so").write_text("no library")
    for spec, reason in [
        (
            native_builds.library(tmp_path / "a", "UNFINISHED"),
            "export sqlite3_column_double, sqlite3_column_blob",
        ),
        (
            native_builds.library(tmp_path / "b") + "?storage=file",
            "sqlite3_get_autocommit, which storage=file",
        ),
        (f"sqlite-lib:{tmp_path}/text.so", "does not load as a shared library"),
        (f"sqlite-lib:{tmp_path}/absent.so", "is not a file. Build the library"),
        (f"sqlite-shell:{tmp_path}/text.so", "Run chmod"),
    ]:
        with pytest.raises(InputError, match=reason):
            opened(spec)


@pytest.mark.parametrize(
    ("edits", "redirection", "reason"),
    [
        ("s/mode quote/mode absent/", "", 'it answers ".mode quote" with'),
        ("s/mode quote/mode list/", "", "it fails on types"),
        (r"s/^SELECT \(CAST.* AS REAL.*\);/SELECT round(\1, 15);/", "", "it fails on reals"),
        ("s/hex(/quote(/", "", "it fails on text with a NUL"),
        ("s/headers off/bail on/", "", "it exits at the first statement that fails"),
        ("", "2>&1", "it does not report a failed statement on standard error"),
    ],
)
def test_a_shell_that_cannot_be_read_exactly_is_refused_with_the_reason(tmp_path, edits, redirection, reason):
    with pytest.raises(InputError, match=f"cannot be read exactly, because {reason}"):
        opened(native_builds.shell(tmp_path, edits, redirection=redirection))
