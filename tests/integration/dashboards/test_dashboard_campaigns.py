"""Editing, downloading and retiring campaigns, by the form and by the API."""

import html
import json
import re
from html.parser import HTMLParser

import pytest
from dashboard_helpers import finish_run
from folders import ROOT
from msgspec.structs import replace
from werkzeug.datastructures import MultiDict

from counterfarm.coordinator.campaigns.campaign_file import read_campaign
from counterfarm.coordinator.campaigns.control import save_campaign
from counterfarm.coordinator.campaigns.keys import WEB_KEYS
from counterfarm.corpus.tables import Campaign
from counterfarm.engine.errors import InputError
from counterfarm.engine.search.report import Tally

WORK = {"crud": Tally(10, 400, 390)}
OWN = {
    "campaign": "own",
    "targets": ["postgresql://me:hunter2@db.test/x", "cmd:./a b,c"],
    "reference": "postgresql://me:hunter2@db.test/y",
    "contracts": ["own.yaml", "crud"],
    "differences": [{"name": "ours", "reason": "हिन्दी\nand more", "needs": ["upper"]}],
    "budget": "2h30m",
    "seeds": "0..9",
    "schedule": "@daily",
    "timezone": "US/Pacific",
    "votes": False,
    "daily_cap": 3,
    "notify": [{"url": "json://hooks.test/hunter2", "kinds": ["new"]}],
    "heartbeat": "https://beat.test/hunter2",
}


class Form(HTMLParser):
    """What a browser would send for the first form of a page's content."""

    def __init__(self, page):
        super().__init__()
        self.sent, self._name = MultiDict(), ""
        self.feed(page.partition("<main")[2].partition("</form>")[0])

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self._name = given.get("name", self._name)
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.sent.add(self._name, given.get("value", "on"))
        elif tag == "option" and "selected" in given:
            self.sent.add(self._name, given["value"])

    def handle_data(self, data):
        if self.get_starttag_text() and self.get_starttag_text().startswith("<textarea"):
            self.sent.setdefault(self._name, data.replace("\n", "\r\n"))


def save(client, page, **typed):
    sent = Form(page.text).sent
    for name, texts in typed.items():
        sent.setlist(name, [texts] if isinstance(texts, str) else texts)
    return client.post(page.request.path, data=sent)


@pytest.fixture
def add(database, tmp_path):
    contract = next((ROOT / "contracts").glob("casts.*")).read_text()
    (tmp_path / "own.yaml").write_text(contract.replace("contract: casts", "contract: our-casts"))

    def add_file(text):
        (tmp_path / "campaign.yaml").write_text(text)
        with database.begin() as session:
            return save_campaign(session, read_campaign(tmp_path / "campaign.yaml")).plan

    return add_file


def stored(database):
    with database.begin() as session:
        return session.get(Campaign, "own").plan


def test_saving_the_form_changes_only_what_was_typed(client, database, add):
    plan = add(json.dumps(OWN))
    page = client.get("/campaigns/own/edit")
    assert "hunter2" not in page.text and "our-casts (from a file)" in page.text
    assert save(client, page).status_code == 303
    assert stored(database) == plan

    meanwhile = add(json.dumps(OWN | {"budget": "3h", "bisect": False}))
    assert save(client, page, daily_cap="4").status_code == 303
    assert stored(database) == replace(meanwhile, daily_cap=4)


def test_every_field_is_read_back_as_it_is_shown(client, database, add):
    plan = add(json.dumps(OWN))
    all_touched = {f"first-{key}": "" for key in WEB_KEYS if key != "campaign"}
    assert save(client, client.get("/campaigns/own/edit"), **all_touched).status_code == 303
    assert replace(stored(database), contracts=()) == replace(plan, contracts=())
    assert set(stored(database).contracts) == set(plan.contracts)


def test_every_field_can_be_changed_and_emptied(client, database, add):
    plan = add(json.dumps(OWN))
    typed = {
        "targets": "postgresql://me@db.test/x\r\nduckdb, turso",
        "reference": "",
        "contracts": [],
        "budget": "",
        "seeds": "5..50",
        "schedule": "",
        "timezone": "Asia/Tokyo",
        "guidance": [],
        "votes": "on",
        "bisect": [],
        "daily_cap": "",
        "differences": "",
    }
    assert save(client, client.get("/campaigns/own/edit"), **typed).status_code == 303
    assert stored(database) == replace(
        plan,
        targets=(OWN["targets"][0], "duckdb", "turso"),
        reference="sqlite",
        contracts=(),
        budget_seconds=None,
        seeds=(5, 50),
        schedule="",
        timezone="Asia/Tokyo",
        guidance=False,
        votes=True,
        bisect=False,
        daily_cap=10,
        differences=(),
    )
    assert client.get("/api/v1/campaigns/own").json["next_run_at"] is None


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"daily_cap": "abc"}, '"abc" is not valid. Give a whole number from 1.'),
        ({"budget": "", "seeds": ""}, "when a run ends"),
        ({"targets": "postgresql://me@other.test/x"}, "built-in system"),
        ({"contracts": "own.yaml"}, "not a built-in contract"),
        (
            {"differences": "differences:\n  - name: a\n    reason: b\n    needs: [lowr]"},
            "ifferences:4: needs",
        ),
        ({"differences": "own.yaml"}, "ifferences:1: "),
        ({"heartbeat": "http://other.test"}, 'nknown parameter "heartbeat"'),
        ({"campaign": "other"}, "keeps its name"),
    ],
)
def test_a_refused_edit_changes_nothing_and_keeps_what_was_typed(client, database, add, typed, cause):
    plan = add(json.dumps(OWN))
    refused = save(client, client.get("/campaigns/own/edit"), schedule="@weekly", **typed)
    assert refused.status_code == 400
    assert cause in html.unescape(re.sub("<[^>]+>", "", refused.text))
    assert Form(refused.text).sent["schedule"] == "@weekly"
    assert stored(database) == plan


def test_the_api_changes_some_keys_and_retires_a_campaign(api, database, add):
    plan = add(json.dumps(OWN))
    keys = api("/campaigns/own")["keys"]
    assert api("/campaigns/own", keys, method="patch")["keys"] == keys
    assert stored(database) == plan
    text = "differences: [{name: new, reason: Meant, message: locked}]"
    changed = api("/campaigns/own", {"budget": None, "bisect": False, "differences": text}, method="patch")
    assert (changed["budget_seconds"], changed["keys"]["differences"][0]["message"]) == (None, "locked")
    assert stored(database).notify == plan.notify
    api("/campaigns/own", {"notify": []}, method="patch", status=400)

    run = api("/campaigns/own/start", {}, status=201)["id"]
    assert api("/campaigns/own", {}, method="delete") == {"campaigns": []}
    assert "has been retired" in api("/campaigns/own", status=404)["error"]
    assert api(f"/runs/{run}")["stopped_at"]


def test_a_download_adds_the_same_campaign_and_needs_the_right_to_write(visit, add):
    plan = add(
        json.dumps(
            {key: value for key, value in OWN.items() if "hunter2" not in str(value)} | {"targets": ["turso"]}
        )
    )
    text = visit().get("/api/v1/campaigns/own/file").text
    assert add(text) == plan
    with pytest.raises(InputError, match="does not hold the contract"):
        add(text.replace(plan.contracts[0], "sha256:0"))
    assert visit(public_read=True).get("/api/v1/campaigns/own/file").status_code == 403


def test_health_comes_only_from_a_run_of_this_campaign_on_these_systems(api, database):
    finish_run(database, WORK)
    assert api("/campaigns/nightly", {"budget": "2m"}, method="patch")["health"] == "healthy"
    for change in (
        {"targets": ["turso"]},
        {"targets": ["sqlite@3.41.0.0", "turso"]},
        {"reference": "duckdb"},
    ):
        finish_run(database, WORK)
        assert api("/campaigns/nightly", change, method="patch")["health"] == "never_run"

    finish_run(database, WORK)
    keys = api("/campaigns/nightly")["keys"]
    api("/campaigns/nightly", {}, method="delete")
    again = api("/campaigns", keys, status=201)
    assert (again["health"], again["last_run"]) == ("never_run", None)


@pytest.mark.parametrize("spec", ["turso@9.9.9", "turso@0.0.1", "dexie@4.99.0", "postgres@99"])
def test_a_version_that_does_not_exist_is_refused_at_once(api, spec):
    campaign = {"campaign": "a", "targets": [spec], "budget": "1m"}
    assert "none of the supported versions" in api("/campaigns", campaign, status=400)["error"]


def test_a_file_names_the_line_of_such_a_version_unless_no_registry_can_be_asked(tmp_path, configure):
    (tmp_path / "a.yaml").write_text("campaign: a\nbudget: 1m\ntargets:\n  - turso@0.8.4\n  - turso@8.8.8\n")
    with pytest.raises(InputError, match=r'a\.yaml:5: "8\.8\.8" is none of'):
        read_campaign(tmp_path / "a.yaml", ask_registry=True)
    configure(offline=1)
    assert len(read_campaign(tmp_path / "a.yaml", ask_registry=True).plan.targets) == 2
