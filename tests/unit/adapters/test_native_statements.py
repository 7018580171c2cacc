"""What a library or a shell is never sent, and what may never choose one."""

import pytest

from counterfarm.adapters.sql.native_statements import reason_to_withhold
from counterfarm.corpus.versions import with_options_of
from counterfarm.hunting.sides import is_published


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ';', edit FROM t; -- The end",
        "CREATE TRIGGER r AFTER INSERT ON t BEGIN\n  DELETE FROM t;\nEND",
        "SELECT 4\n/ 2, 'a\n\rb'",
        "ATTACH ':memory:' AS other",
        "VACUUM",
    ],
)
def test_one_plain_statement_is_sent(statement):
    assert reason_to_withhold(statement, shell=True) == ""


@pytest.mark.parametrize(
    "statement",
    [
        "attach 'file' AS other",
        "ATTACH ':memory:' || 'x' AS other",
        "VACUUM/**/INTO 'file'",
        "SELECT \"edit\" /**/ ('a', 'program')",
        "SELECT * FROM 'fsdir'('.')",
        "SELECT 1; SELECT 2",
        "SELECT '\0'",
    ],
)
def test_files_and_second_statements_are_withheld(statement):
    assert reason_to_withhold(statement, shell=False)


@pytest.mark.parametrize(
    "statement",
    [
        ".shell date",
        "-- First\n.output file",
        "SELECT 4\n/\n2",
        "SELECT 1\n GO",
        "SELECT 'a\r\nb'",
        "SELECT 'a",
    ],
)
def test_what_a_shell_would_read_for_itself_goes_only_to_a_library(statement):
    assert reason_to_withhold(statement, shell=True)
    assert reason_to_withhold(statement, shell=False) == ""


@pytest.mark.parametrize("spec", ["sqlite-lib:./libengine.so", "sqlite-shell:sqlite3"])
def test_data_chooses_the_options_of_a_build_and_never_its_file(spec):
    assert not is_published(spec)
    recorded = f"{spec.partition(':')[0]}:./other?storage=file"
    assert with_options_of(spec, recorded) == f"{spec}?storage=file"
