"""The Markdown report of a farm's finding, as a download and a tracker get it."""

import pytest
from dashboard_helpers import renamed
from folders import SUPPORT
from given_traces import like_across_lines
from markdown_it import MarkdownIt
from msgspec.structs import replace
from script_witnesses import right_join, witness

from counterfarm.corpus import triage
from counterfarm.corpus.finding_reports import finding_report
from counterfarm.corpus.findings import variant_of_witness
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.packing import write_release_folder
from counterfarm.corpus.releases.stored import make_release
from counterfarm.corpus.tables import FindingState
from counterfarm.corpus.versions import record_result, record_verdict, record_votes
from counterfarm.engine.errors import InputError
from counterfarm.engine.model.bundle import Vote
from counterfarm.engine.model.observation import Verdict


@pytest.fixture
def report(database):
    def of(finding, **options):
        with database.begin() as session:
            return finding_report(session, finding, **options)

    return of


@pytest.fixture
def finding(database, file, configure):
    """An accepted finding with two variants, a vote and a version that passes."""
    configure(public_url="https://farm.example")
    id = file(right_join())
    sibling = renamed(right_join(), 7, identity=id, title="Another form, for @someone in #12")
    file(replace(sibling, target=replace(right_join().target, spec="sqlite@3.41.0.0?storage=file")))
    with database.begin() as session:
        record_result(session, id, "3.39.4.0", Verdict.NO_WITNESS)
        record_votes(session, id, [Vote("duckdb 2.0.1", "reference")])
        triage.mark(session, id, FindingState.ACCEPTED, reason="*sent*", link="https://a.example/1")
    return id


def test_it_has_the_link_the_votes_the_versions_and_the_variants(report, finding):
    written = report(finding[:6])
    html = MarkdownIt().render(written.markdown)
    assert written.title.startswith("sqlite 3.41.0: ") and "\n" not in written.title
    assert f'<a href="https://farm.example/findings/{finding}">Finding {finding}</a> is accepted.' in html
    assert '<a href="https://a.example/1">' in html and "Reason given: *sent*" in html
    assert "<li>Fails on: 3.41.0.0</li>\n<li>Passes on: 3.39.4.0</li>" in html
    assert "<li>duckdb 2.0.1: agrees with the reference.</li>" in html
    assert (html.count("<li>Witness "), html.count(", shown above: ")) == (2, 1)
    assert "Another form" in html and "@someone" not in html and "#12" not in html


def test_each_variant_has_its_own_versions(report, finding, database):
    with database.begin() as session:
        record_verdict(variant_of_witness(session, right_join().id), "3.42.0.0", Verdict.NO_WITNESS)
    lines = [line for line in report(finding).markdown.splitlines() if line.startswith("- Witness ")]
    assert {right_join().id in line: line.partition(". Fails on: ")[2] for line in lines} == {
        True: "3.41.0.0. Passes on: 3.42.0.0",
        False: "3.41.0.0",
    }


def test_the_download_the_command_and_a_release_give_that_report(
    report, finding, client, cli, database, dashboard_database_url, tmp_path
):
    id = right_join().id
    whole = report(id).markdown
    assert client.get(f"/api/v1/witnesses/{id}?format=markdown").text == whole
    farm = {"COUNTERFARM_DATABASE_URL": dashboard_database_url}
    assert cli("export", finding, "--format", "markdown", env=farm).stdout == report(finding).markdown

    with database.begin() as session:
        write_release_folder(release := make_release(session, Selection()), tmp_path / "release")
    unlinked = whole.replace(
        f"[Finding {finding}](https://farm.example/findings/{finding})", f"Finding {finding}"
    )
    unlinked = unlinked.replace(". Fails on: 3.41.0.0", "")  # A release has no results for each variant.
    frozen = f"/api/v1/releases/{release.manifest.number}/witnesses/{finding}/{id}?format=markdown"
    assert client.get(frozen).text == unlinked
    assert cli("export", f"release/witnesses/{finding}/{id}.json", "--format", "markdown").stdout == unlinked


@pytest.mark.parametrize("command", [["replay"], ["export", "--format", "markdown"]])
def test_the_start_of_an_id_is_refused_with_the_way_to_the_whole(cli, command):
    assert "counterfarm findings show 9eb0" in cli(*command, "9eb0", status=2).stderr


def test_a_crash_has_its_backtrace_without_this_machines_folders(report, file, client, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))
    script = "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2); DELETE FROM t;"
    bundle = witness(script, "dbapi:unruly_engine?dsn=segfault")
    assert bundle.mismatch.actual.message == "SIGSEGV"
    finding = file(bundle)
    frames = report(finding).markdown.partition("### Backtrace")[2].partition("###")[0]
    assert 'File "unruly_engine.py"' in frames and "in execute" in frames and "/" not in frames
    assert "unruly_engine.py" in client.get(f"/findings/{finding}").text


def test_a_limit_shortens_it_and_keeps_its_markup_whole(report, file):
    finding = file(like_across_lines("mutant:like-stops-at-newline"))
    whole = report(finding).markdown
    assert report(finding, limit=len(whole)).markdown == whole
    short = report(finding, limit=1200).markdown
    html = MarkdownIt().render(short)
    assert len(short) <= 1200 < len(whole)
    assert html.count("<pre>") == 3 and "<script" not in html
    assert html.endswith("<p>This report was shortened to fit. The bundle holds the rest.</p>\n")
    with pytest.raises(InputError, match="does not fit into 100 characters"):
        report(finding, limit=100)
