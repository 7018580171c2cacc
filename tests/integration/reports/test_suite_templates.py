"""A release through the user's own Jinja template."""

import ast
import json

import pytest
from exported import pytest_output
from folders import ROOT
from given_traces import HOSTILE, like_across_lines
from script_witnesses import division, right_join

from counterfarm.engine.errors import InputError
from counterfarm.hunting.known import record_of
from counterfarm.reports.suites.cases import Suite, SuiteCase
from counterfarm.reports.suites.template import SuiteTemplate

EXAMPLE = ROOT / "examples/suite_templates/test_corpus.py.j2"


@pytest.fixture
def render(tmp_path):
    """`render(text, *bundles)` gives the files that a template writes, and the suite's list."""

    def run(text, *bundles):
        (tmp_path / "out.txt.j2").write_bytes(text.encode())
        records = ((record_of(bundle), bundle) for bundle in bundles or (division(), right_join()))
        cases = [SuiteCase(record, record.variants[0], bundle) for record, bundle in records]
        suite = Suite()
        files = SuiteTemplate(tmp_path / "out.txt.j2").files(cases, suite, {"number": 7})
        return {path: data.decode() for path, data in files}, suite

    return run


def test_the_example_passes_on_the_target_that_it_was_written_for(cli, tmp_path):
    options = ("--template", EXAMPLE, "--out", "suite", "--found-in", "turso", "--target", "dbapi:sqlite3")
    tests = cli("corpus", "export", "public", *options, "--json", status=0).json["tests"]
    summary = pytest_output(tmp_path / "suite/test_corpus.py").splitlines()[-1]
    assert summary.startswith(f"{sum(not test['fails'] for test in tests)} passed")


def test_the_example_names_its_driver_in_one_place():
    assert [line for line in EXAMPLE.read_text().splitlines() if "sqlite3" in line] == [
        "import sqlite3 as driver"
    ]


def test_a_template_may_write_a_file_for_each_test(render):
    files, suite = render(
        "{% for test in tests %}\n"
        "{% if test.steps | length > 3 %}{{ leave_out(test, 'too long') }}{% continue %}{% endif %}\n"
        "{% call file('r' ~ release.number ~ '/' ~ test.witness ~ '.sql') %}\n"
        "{{ test.last }} -- {{ test.expected.rows | first | sql }}\n"
        "{% endcall %}\n"
        "{% endfor %}\n"
    )
    assert files == {f"r7/{division().id}.sql": "SELECT 3 / 2 -- (1)\n"}
    assert [(each.witness, each.reason) for each in suite.left_out] == [(right_join().id, "too long")]


def test_a_template_saved_on_windows_writes_the_same(render):
    text = EXAMPLE.read_text()
    assert render("\ufeff" + text.replace("\n", "\r\n"))[0] == render(text)[0]


def test_the_filters_keep_any_text_as_text(render):
    def written(filter):
        bundle = like_across_lines("mutant:like-stops-at-newline")
        return render(f"{{{{ tests[0].title | {filter} }}}}", bundle)[0]["out.txt"]

    assert ast.literal_eval(written("python")) == json.loads(written("js")) == HOSTILE
    assert json.loads(written("json")) == HOSTILE
    assert written("rust").endswith('\\\\ \\u{d}\\u{a}-- # */ \\u{2028}é\\u{0}"')
    assert all(line.startswith("//") for line in written("comment('//')").splitlines())


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("{% for test in tests %}", "Unexpected end of template"),
        ("{{ tests | pyton }}", 'Did you mean "python"'),
        ("{{ tets }}", 'Did you mean "tests"'),
        ("{{ [tests[0].titel] | python }}", 'Did you mean "title"'),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ file.__self__ }}", "unsafe"),
        ("{% include 'out.txt.j2' %}", "cannot include"),
        ("{% call file('../x') %}x{% endcall %}", "cannot name a file"),
        ("{% for test in tests %}{% call file('x') %}x{% endcall %}{% endfor %}", "written twice"),
        ("{{ leave_out(tests[0], '') }}", "and a reason"),
    ],
)
def test_an_error_names_the_file_and_the_line(render, line, complaint):
    with pytest.raises(InputError, match=rf"out\.txt\.j2:3: .*{complaint}"):
        render(f"{{# A comment. #}}\n\n{line}")


def test_a_template_that_writes_nothing_is_refused(render):
    with pytest.raises(InputError, match="wrote nothing"):
        render("{# Nothing. #}\n")
