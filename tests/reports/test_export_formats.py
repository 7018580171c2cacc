import ast

import pytest
from exported import run_pytest, write
from given_traces import HOSTILE, like_across_lines
from markdown_it import MarkdownIt
from script_witnesses import division, lost_upsert, right_join, witness

from counterfarm.engine.bundle import encode_bundle
from counterfarm.engine.errors import InputError
from counterfarm.engine.observation import Verdict
from counterfarm.engine.witness import replay
from counterfarm.hunting.sides import open_bench
from counterfarm.hunting.subject import read_subject
from counterfarm.reports.exports import export_bundle

MUTANT = "mutant:like-stops-at-newline"


def replayed(path, target):
    subject = read_subject(path, target=target)
    with open_bench(subject.reference, subject.target) as bench:
        return replay(bench, subject.trace, subject.contract)


def test_the_command_prints_an_export_or_says_why_it_cannot(cli, tmp_path):
    (tmp_path / "w.json").write_bytes(encode_bundle(right_join()))
    printed = cli("export", "w.json", "--format", "Markdown", status=0).stdout
    assert printed == export_bundle(right_join(), "markdown")
    refused = cli("export", "w.json", "--format", "vitest", status=2)
    assert "has no JavaScript package" in refused.stderr
    assert "Use pytest or sql" in refused.stderr
    assert not refused.stdout


@pytest.mark.parametrize("format", ["pytest", "sql", "sqllogictest", "markdown"])
def test_every_export_says_that_it_covers_one_witness(format):
    assert f"covers one witness ({right_join().id})" in export_bundle(right_join(), format)


def test_sqllogictest_holds_the_expected_answer():
    bundle = lost_upsert()
    _, *setup, query = export_bundle(bundle, "sqllogictest").rstrip("\n").split("\n\n")
    assert setup == [f"statement ok\n{step.text.strip()}" for step in bundle.steps[:-1]]
    [row] = bundle.mismatch.expected.rows
    heading = f"query {'I' * len(row)} rowsort"
    assert query.split("\n") == [heading, bundle.steps[-1].text.strip(), "----", *map(str, row)]


def test_a_format_that_would_hide_the_difference_refuses():
    with pytest.raises(InputError, match="differ only in type"):
        export_bundle(witness("SELECT 2 / 1;", "mutant:real-division"), "sqllogictest")
    with pytest.raises(InputError, match='Did you mean "pytest"'):
        export_bundle(division(), "pytst")


def test_hostile_text_stays_text_in_pytest(tmp_path):
    path = write(like_across_lines(MUTANT), "pytest", tmp_path)
    constants = [
        each.value for each in ast.walk(ast.parse(path.read_text())) if isinstance(each, ast.Constant)
    ]
    assert HOSTILE in constants
    assert run_pytest(path) == "green"


def test_hostile_text_stays_text_in_sql(tmp_path):
    path = write(like_across_lines(MUTANT), "sql", tmp_path)
    seen = replayed(path, MUTANT)
    assert sorted(map(tuple, seen.mismatch.expected.rows)) == [(1, HOSTILE), (2, "<é")]
    assert replayed(path, "sqlite").verdict is Verdict.NO_WITNESS


def test_hostile_text_stays_text_in_markdown():
    report = export_bundle(like_across_lines(MUTANT), "markdown")
    html = MarkdownIt().render(report)
    assert "<script" not in html
    assert "&lt;/script&gt;" in html
    assert html.count("<pre>") == 4
    assert all(character.isprintable() for character in report.replace("\n", ""))
