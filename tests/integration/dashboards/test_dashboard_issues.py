"""Filing a finding on GitHub from its page, the API and the command line."""

import json

import pytest
from dashboard_helpers import submit
from github_stand_in import TOKEN, github_stand_in, refuse
from script_witnesses import division

from counterfarm.coordinator.alerts.delivery import deliver
from counterfarm.coordinator.alerts.sending import claim_batches, record_outcome
from counterfarm.coordinator.campaigns.campaign_file import read_campaign
from counterfarm.coordinator.campaigns.control import save_campaign, start_campaign
from counterfarm.corpus.database import now


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    with github_stand_in() as stand_in:
        yield stand_in


@pytest.fixture
def finding(database, file, github, tmp_path):
    place = {"repository": github.repository, "api": github.api, "token": "${TRACKER_TOKEN}"}
    path = tmp_path / "nightly.yaml"
    path.write_text(json.dumps({"campaign": "nightly", "targets": "sqlite", "budget": 9, "github": place}))
    with database.begin() as session:
        save_campaign(session, read_campaign(path))
        run = start_campaign(session, "nightly")
    return file(division(), run_id=run.id)


def send(database):
    with database.begin() as session:
        [batch] = claim_batches(session, now(session))
    outcome = deliver(batch.destination, batch.message)
    with database.begin() as session:
        record_outcome(session, batch, outcome, now(session))


def test_the_page_files_a_finding_and_says_why_that_failed(client, visit, database, github, finding):
    page = f"/findings/{finding}"
    assert "File on GitHub" in client.get(page).text
    assert "File on GitHub" not in visit(public_read=True).get(page).text
    assert "acme/engine" in client.get("/campaigns/nightly").text
    github.next_post = [refuse(422, "Validation <b>Failed")]
    for shown in ("It is not filed: GitHub refused it (422: Validation &lt;b&gt;Failed)", "Filed as <a"):
        assert [submit(client, page, f"{page}/issue").status_code for _ in range(2)] == [303, 303]
        assert "waiting for the coordinator" in client.get(page).text
        send(database)
        assert shown in client.get(page).text
    assert len(github.issues) == 1 and "File on GitHub" not in client.get(page).text


def test_the_api_and_the_command_file_one_issue(api, cli, database, dashboard_database_url, github, finding):
    path = f"/findings/{finding}/issue"
    farm = {
        "COUNTERFARM_DATABASE_URL": dashboard_database_url,
        "COUNTERFARM_BROKER_URL": "redis://127.0.0.1/",
    }
    api(path, {"repository": "acme/other"}, status=400)
    api("/findings/0000aaaa0000/issue", {}, status=404)
    assert api(path)["state"] == "unfiled"
    assert "No coordinator is running" in cli("findings", "file", finding, env=farm, status=3).stdout
    assert api(path, {}, status=202)["state"] == "waiting"
    send(database)
    assert api(path)["url"] in cli("findings", "file", finding, env=farm, status=0).stdout
    assert len(github.issues) == 1
