"""Pages, as far as they can be judged without a browser."""

import html
import json
import re
import shutil

import pytest
import user_classes
from dashboard_helpers import awkward_witness, finish_run, renamed, submit
from given_traces import confirmed, insert, select
from own_systems import only_witness, pytest_colour
from script_witnesses import division, lost_upsert, right_join, witness

from counterfarm.coordinator.campaigns.campaign_file import CampaignFile
from counterfarm.coordinator.campaigns.control import save_campaign, start_campaign
from counterfarm.corpus.plan import CampaignPlan, Destination
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.stored import make_release
from counterfarm.corpus.versions import record_votes
from counterfarm.engine.loading.bundle_file import read_bundle
from counterfarm.engine.model.bundle import Vote
from counterfarm.engine.model.tree import Node, literal
from counterfarm.engine.search.report import Tally
from counterfarm.reports.exports.formats import export_bundle


def crawl(client):
    """Every URL that links lead to from the first page, with its body."""
    bodies, waiting = {}, ["/"]
    while waiting:
        url = waiting.pop()
        if url not in bodies:
            assert url.startswith("/"), f"{url} is on another site"
            with client.get(url) as response:
                assert response.status_code == 200 or url == "/healthz", url
                bodies[url] = response.get_data().decode(errors="replace")
            if response.mimetype == "text/html":
                waiting += map(html.unescape, re.findall(r'(?:href|src)="([^"#][^"]*)"', bodies[url]))
    return bodies


def exports_of(client, finding):
    """A finding's page, and the body of every export that it offers, by format."""
    bodies = {"page": client.get(f"/findings/{finding}").text}
    for url, format in re.findall(r'href="(/api/v1/witnesses/\w+\?format=([\w-]+))"', bodies["page"]):
        response = client.get(url)
        assert response.status_code == 200, response.text
        bodies[format] = response.text
    return bodies


def test_an_empty_farm_says_what_to_do(client):
    pages = crawl(client)
    assert "counterfarm campaign add" in pages["/"]
    assert "counterfarm corpus release" in pages["/releases"]
    assert all('class="empty"' in pages[url] for url in ("/findings", "/coverage", "/matrix", "/runs"))


def test_every_link_works_and_no_page_leaks_markup_or_a_secret(client, database, file):
    run = finish_run(database, {"casts": Tally(10, 400, 390)}, features={"casts": {"a state"}})
    for bundle in (awkward_witness(), right_join(), lost_upsert(), division()):
        file(bundle, run_id=run)
    file(renamed(division(), 1, identity=division().fingerprint.identity))
    target, hook = "postgresql://me:hunter2@db.test/x", "json://hooks.test/hunter2"
    plan = CampaignPlan(
        name="own", targets=(target,), reference=target, seeds=(0, 9), notify=(Destination(hook),)
    )
    with database.begin() as session:
        save_campaign(session, CampaignFile(plan, []))
        start_campaign(session, "own")
        make_release(session, Selection())

    bodies = crawl(client)
    assert {"/campaigns/own", f"/runs/{run}", "/releases/1/findings/bad0bad0bad0"} <= bodies.keys()
    pages = {url: body for url, body in bodies.items() if "<!doctype html>" in body[:40]}
    assert [url for url, page in pages.items() if re.search("<script>|<img src=x|\0|\u202e", page)] == []
    bodies |= {
        path: client.get(f"/api/v1/{path}").text for path in ("campaigns", "runs", "matrix", "overview")
    }
    assert [url for url, body in bodies.items() if "hunter2" in body] == []


def test_only_the_cells_that_differ_are_marked(client, file):
    page = client.get(f"/findings/{file(awkward_witness())}").text
    assert re.findall(r"<mark>(.*?)</mark>", page) == ["1", "1.5"]
    assert re.findall(r'class="type changed">(\w+)', page) == ["integer", "real"]


def test_a_column_that_the_target_leaves_out_is_named_and_marked(client, file):
    iif = Node("iif_no_else", "int", None, (literal(0), literal(0)))
    bundle = confirmed("powersync@0.36.0", "function-arity", insert((1, "a")), select([iif]))
    assert "<mark>no such column</mark>" in client.get(f"/findings/{file(bundle)}").text


def test_a_refused_form_keeps_what_was_typed(client):
    fields = {"campaign": "nightly", "targets": "tursso", "contracts": "crud", "budget": "2h"}
    refused = submit(client, "/new-campaign", "/new-campaign", **fields)
    assert refused.status_code == 400
    assert 'Did you mean "turso"?' in html.unescape(refused.text)
    assert all(kept in refused.text for kept in (">tursso<", 'value="2h"', 'value="crud" checked'))


def test_the_link_of_a_merged_finding_leads_to_the_one_that_took_it_in(client, file):
    first, second = file(renamed(division(), 1)), file(renamed(division(), 2))
    submit(client, f"/findings/{second}", f"/findings/{second}/merge", into=first)
    assert client.get(f"/findings/{second}").location == f"/findings/{first}"


@pytest.mark.parametrize(("side", "odd"), [("target", True), ("reference", False)])
def test_a_page_says_when_the_reference_is_the_odd_one_out(client, database, file, side, odd):
    finding = file(right_join())
    with database.begin() as session:
        record_votes(session, finding, [Vote("postgres 16", side)])
    assert ("odd one out" in client.get(f"/findings/{finding}").text) is odd


def test_no_page_or_route_ignores_a_parameter_that_it_does_not_know(client, database):
    run = finish_run(database, {"casts": Tally(10, 400, 390)})
    paths = ["/matrix", "/campaigns", "/campaigns/nightly", f"/runs/{run}", "/coverage", "/releases"]
    for path in ("/", "/api", *paths, *(f"/api/v1{path}" for path in paths)):
        assert client.get(f"{path}?colour=red").status_code == 400, path
    assert submit(client, "/campaigns/nightly", "/campaigns/nightly/start", seeds="0..9").status_code == 400
    assert client.post("/api/v1/campaigns/nightly/start", json={"seeds": "0..9"}).status_code == 400
    assert client.get("/api/v1/campaigns/nightly").json["running"] is None


def test_a_seed_that_is_no_number_is_refused_in_plain_words(client):
    refused = submit(client, "/matrix", "/live-seeds", target="sqlite", contract="crud", seed="abc")
    assert '"abc" is not valid. Give a whole number' in html.unescape(refused.text)


def test_a_reason_in_hindi_or_with_an_emoji_is_shown_as_typed(client, file):
    page, reason = f"/findings/{file(division())}", "हिन्दी में 👩‍💻 ❤️"
    client.post(f"/api/v1{page}/mark", json={"state": "accepted", "reason": reason})
    shown = client.get(page).text.partition('id="history"')[2]
    assert reason in shown


def test_a_witness_of_postgres_has_its_page_and_its_exports(client, file):
    bundle = witness("SELECT 'a' LIKE 'A';", "postgres")
    bodies = exports_of(client, file(bundle))
    assert "LIKE" in bodies["page"] and "<mark>" in bodies["page"]
    assert bodies["pytest"] == export_bundle(bundle, "pytest") and "psycopg" in bodies["pytest"]


def test_a_witness_of_ones_own_system_has_its_page_and_its_exports(client, file, cli, tmp_path):
    shutil.copy(user_classes.__file__, tmp_path)
    sides = ("--reference=python:user_classes:Prices", "--target=python:user_classes:NeverInvalidated")
    cli("hunt", *sides, "--seeds=0..20", status=1)
    bundle = read_bundle(only_witness(tmp_path))
    bodies = exports_of(client, file(bundle))
    assert "<mark>" in bodies["page"] and str(tmp_path) not in bodies["page"]
    assert pytest_colour(tmp_path, bodies["pytest"], PYTHONPATH=str(tmp_path)) == "red"


def test_the_api_page_gives_types_and_writes_that_work(client):
    page = html.unescape(client.get("/api").text)
    assert "A whole number from 1 to 1,000,000." in page
    examples = re.findall(r"data-copy=\"curl -X (\w+) 'http://localhost(\S+)' --json '(.*?)'\"", page)
    writes = {(method, path): json.loads(body) for method, path, body in examples}
    assert client.post("/api/v1/campaigns", json=writes["POST", "/api/v1/campaigns"]).status_code == 201
    for (method, path), body in sorted(writes.items(), reverse=True):
        if path.startswith(("/api/v1/campaigns/", "/api/v1/live-seeds")):
            done = client.open(path.replace("{name}", "nightly"), method=method, json=body)
            assert done.status_code < 300, done.text
