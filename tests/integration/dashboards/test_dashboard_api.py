"""The JSON API. Every answer here is also checked against the OpenAPI document."""

import json
import re
from datetime import UTC, datetime, timedelta

from dashboard_helpers import finish_run, renamed
from script_witnesses import division, lost_upsert, right_join
from sqlalchemy import update

from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.packing import archive_chunks
from counterfarm.corpus.releases.stored import make_release
from counterfarm.corpus.tables import Campaign, CoveragePoint, Finding
from counterfarm.engine.loading.catalog import built_in_contracts
from counterfarm.engine.model.bundle import encode_bundle
from counterfarm.engine.model.observation import Verdict
from counterfarm.engine.plugins.language import language_named
from counterfarm.engine.search.report import Tally
from counterfarm.reports.exports.formats import export_bundle

WORK = Tally(traces=10, operations=400, succeeded=390)


def test_findings_are_searched_and_filtered(api, file):
    divided, joined, upsert = file(division()), file(right_join()), file(lost_upsert())
    api(f"/findings/{upsert}/mark", {"state": "accepted", "reason": "Known Upstream, 100%"})

    def found(query):
        return {finding["id"] for finding in api(f"/findings?{query}")["findings"]}

    assert found("") == found(f"contract={division().contract.name}") == {divided, joined, upsert}
    assert found("target=sqlite") == found(f"version={right_join().target.version}") == {joined}
    assert found("target=sqlite@3.41.0.0") == {joined}
    assert found("kind=missing_rows") == found(f"q={joined[:8].upper()}") == {joined}
    assert found("state=accepted") == found("q=upstream+known") == found("q=%25") == {upsert}
    assert found("state=accepted&state=open") == {divided, joined, upsert}
    assert found("state=accepted&target=sqlite") == found("contract=crud") == found("q=%00") == set()


def test_pages_hold_every_finding_once(api, file):
    ids = {file(renamed(division(), number)) for number in range(53)}
    pages = [api(f"/findings?page={page}") for page in (1, 2, 3)]
    assert [len(page["findings"]) for page in pages] == [50, 3, 0]
    assert {finding["id"] for page in pages for finding in page["findings"]} == ids
    assert pages[0]["paging"] == {"page": 1, "pages": 2, "total": 53}


def test_a_merged_id_goes_on_working_and_a_split_undoes_it(api, file):
    first, second = file(renamed(division(), 1)), file(renamed(division(), 2))
    assert len(api(f"/findings/{second}/merge", {"into": first})["variants"]) == 2
    assert api(f"/findings/{second}")["id"] == first
    assert api("/findings")["paging"]["total"] == 1
    assert api(f"/findings/{first}/split", {"variants": [second]})["id"] == second
    assert [line["action"] for line in api(f"/findings/{first}")["history"]] == ["found", "merged", "split"]


def test_bad_input_is_refused_with_its_cause(api, client, file):
    mark = f"/findings/{file(division())}/mark"
    assert "state" in api("/findings?state=opne", status=400)["error"]
    assert 'Did you mean "state"' in api("/findings?stat=open", status=400)["error"]
    assert "page" in api("/findings?page=0", status=400)["error"]
    assert "needs a reason" in api(mark, {"state": "rejected"}, status=400)["error"]
    assert "http" in api(mark, {"state": "open", "link": "javascript:1"}, status=400)["error"]
    for path in ("/findings/%00", "/runs/7777777", "/campaigns/none", "/releases/9", "/live-seeds/7777777"):
        api(path, status=404)
    assert client.get(f"/api/v1/runs/{10**30}").status_code == 404
    for body, status in (
        (b"{", 400),
        (b'{"reason": "\xff"}', 400),
        (b"[" * 60_000, 400),
        (b" " * 70_000, 413),
    ):
        refused = client.post(f"/api/v1{mark}", data=body, content_type="application/json")
        assert (refused.status_code, list(refused.json)) == (status, ["error"])


def test_a_witness_downloads_as_the_command_line_exports_it(client, file):
    bundle = right_join()
    file(bundle)
    url = f"/api/v1/witnesses/{bundle.id}"
    assert client.get(url).data == encode_bundle(bundle)
    test = client.get(f"{url}?format=pytest")
    assert test.text == export_bundle(bundle, "pytest")
    assert test.headers["Content-Disposition"] == f"attachment; filename=test_{bundle.id}.py"
    assert "cannot express" in client.get(f"{url}?format=vitest").json["error"]


def test_a_campaign_is_created_scheduled_started_and_stopped(api):
    campaign = {"campaign": "nightly", "targets": ["turso@0.8.4"], "seeds": "0..50"}
    assert api("/campaigns", campaign, status=201)["health"] == "never_run"
    assert "already" in api("/campaigns", campaign, status=400)["error"]
    schedule = {"schedule": "0 2 * * *", "timezone": "asia/tokyo"}
    assert "T17:00:00" in api("/campaigns/nightly/schedule", schedule, method="put")["next_run_at"]
    api("/campaigns/nightly/schedule", {"schedule": "61 * * * *"}, method="put", status=400)
    run = api("/campaigns/nightly/start", {}, status=201)
    assert api(f"/runs/{run['id']}")["seeds_total"] == 50
    assert "already running" in api("/campaigns/nightly/start", {}, status=400)["error"]
    assert api("/campaigns/nightly/stop", {}, status=202)["running"]["stopped_at"]
    assert [each["id"] for each in api("/runs?campaign=nightly")["runs"]] == [run["id"]]


def test_a_campaign_is_healthy_only_if_it_runs_on_time_and_reaches_a_verdict(api, database):
    for name, verdict in (("a", Verdict.WITNESSED), ("b", Verdict.INCONCLUSIVE), ("c", Verdict.NO_WITNESS)):
        finish_run(database, {"crud": WORK}, name=name, verdict=verdict)
    with database.begin() as session:
        session.get(Campaign, "c").next_run_at = datetime.now(UTC) - timedelta(hours=1)
    assert [each["health"] for each in api("/campaigns")["campaigns"]] == [
        "healthy",
        "inconclusive",
        "overdue",
    ]


def test_the_overview_tells_only_the_latest_runs_news(api, database, file):
    file(division(), run_id=finish_run(database, {"crud": WORK}))
    newer = file(right_join(), run_id=finish_run(database, {"crud": WORK}))
    overview = api("/overview")
    assert [(item["change"], item["finding"]["id"]) for item in overview["news"]["items"]] == [("new", newer)]
    assert overview["findings"]["open"] == 2


def test_a_matrix_cell_claims_no_more_than_its_latest_run_showed(api, database, file):
    finish_run(database, {"crud": Tally(1, 1, 1), "casts": WORK, "json": WORK})
    finish_run(database, {"crud": WORK, "casts": WORK, "json": Tally(10, 400, 3)})
    known = file(renamed(right_join(), 1, version="3.41.0.0"))
    with database.begin() as session:
        session.get(Finding, known).contract = "casts"

    [column] = api("/matrix")["targets"]
    verdicts = {name: cell["verdict"] for name, cell in column["cells"].items()}
    assert verdicts == {"crud": "no_witness", "casts": "witnessed", "json": "inconclusive"}
    assert (column["cells"]["crud"]["traces"], column["cells"]["crud"]["operations"]) == (10, 400)
    assert "dates" in column["unfit"]
    api(f"/findings/{known}/mark", {"state": "rejected", "reason": "Documented."})
    assert api("/matrix")["targets"][0]["cells"]["casts"]["verdict"] == "no_witness"


def test_a_live_seed_has_no_result_until_a_worker_has_run_it(api, client, file):
    file(right_join())
    live = api("/live-seeds", {"target": "sqlite@3.41.0.0", "contract": "queries", "seed": 0}, status=202)
    assert (live["state"], live["seed"], live["verdict"], live["digest"]) == ("waiting", 0, None, None)
    assert client.get(f"/api/v1/live-seeds/{live['id']}/witness").status_code == 404
    assert "Nothing can run this" in client.get(f"/live-seeds/{live['id']}").text


def test_coverage_grows_over_time_and_names_what_was_never_reached(api, database, file):
    contract = built_in_contracts()["casts"]
    aims = list(dict.fromkeys(language_named(contract.language).reachable(contract)))
    finish_run(database, {"casts": WORK}, features={"casts": set(aims[:2])})
    file(division())
    with database.begin() as session:
        last_month = datetime.now(UTC) - timedelta(days=30)
        session.execute(update(CoveragePoint).values(at=last_month))
        session.execute(update(Finding).values(first_seen_at=last_month))
    finish_run(database, {"casts": WORK}, features={"casts": {aims[2], "not aimed at"}})
    file(renamed(division(), 1))

    assert api("/coverage?contract=casts&target=sqlite")["never_reached"] == {
        "aims": len(aims),
        "missed": len(aims) - 3,
        "others": 1,
        "states": aims[3:],
    }
    for query, states, findings in (("", [0, 2, 4], [0, 1, 2]), ("?days=7", [2, 4], [1, 2])):
        report = api(f"/coverage{query}")
        assert list(dict.fromkeys(report["contracts"][0]["states_over_time"][0]["values"])) == states
        assert list(dict.fromkeys(report["findings_over_time"][0]["values"])) == findings
        assert "crud" in report["never_run"]


def test_releases_stay_as_frozen_and_are_compared_and_downloaded(api, client, database, file):
    first = file(division())
    with database.begin() as session:
        archive = b"".join(archive_chunks(make_release(session, Selection())))
    second = file(right_join())
    api(f"/findings/{first}/mark", {"state": "fixed"})
    with database.begin() as session:
        make_release(session, Selection())

    assert [release["counts"]["findings"] for release in api("/releases")["releases"]] == [2, 1]
    assert [(each["id"], each["state"]) for each in api("/releases/1")["findings"]] == [(first, "open")]
    changes = api("/releases/1/diff/2")
    assert (changes["added"][0]["id"], changes["changed"][0]["changes"]) == (second, ["open → fixed"])
    assert "open → fixed" in client.get("/releases/compare?before=1&after=2").text
    assert client.get("/api/v1/releases/1/archive").data == archive
    assert client.get(f"/api/v1/releases/1/witnesses/{first}/{division().id}").data == encode_bundle(
        division()
    )


def test_the_openapi_document_has_every_route_and_no_dangling_schema(client):
    document = client.get("/api/v1/openapi.json").json
    described = {
        operation["operationId"] for path in document["paths"].values() for operation in path.values()
    }
    served = {
        name.removeprefix("api.") for name in client.application.view_functions if name.startswith("api.")
    }
    assert described == served
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referred <= document["components"]["schemas"].keys()
