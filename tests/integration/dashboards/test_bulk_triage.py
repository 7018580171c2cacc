"""Severity, assignees and decisions about many findings, through the API, the pages and the commands."""

import re

import pytest
from dashboard_helpers import renamed, served
from msgspec.structs import replace
from playwright.sync_api import expect
from script_witnesses import division, lost_upsert
from sqlalchemy import select

from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.snapshot import CorpusSnapshot
from counterfarm.corpus.tables import Event
from counterfarm.corpus.triage import MOST_AT_ONCE
from counterfarm.dashboards.access import ACTOR_HEADER
from counterfarm.engine.compare.severity import Severity
from counterfarm.engine.model.observation import Kind


def showing(kind, number, **names):
    bundle = renamed(division(), number, **names)
    return replace(bundle, mismatch=replace(bundle.mismatch, kind=kind))


@pytest.fixture
def three(file):
    """Findings of the severities data, error and wrong_result, the oldest first."""
    kinds = (Kind.STATE_DIVERGENCE, Kind.ERROR_ASYMMETRY, Kind.MISSING_ROWS)
    return [file(showing(kind, number)) for number, kind in enumerate(kinds, 1)]


@pytest.fixture
def triage(api):
    return lambda *ids, status=200, **body: api("/triage", {"findings": ids, **body}, status=status)


@pytest.fixture
def listed(api):
    return lambda query="": [each["id"] for each in api(f"/findings?{query}")["findings"]]


@pytest.fixture
def labels(api):
    return lambda id: tuple(api(f"/findings/{id}")[key] for key in ("severity", "assignee"))


def history(database):
    with database.begin() as session:
        events = session.scalars(select(Event).where(Event.author != "").order_by(Event.id))
        return [(event.finding_id, event.action, event.author) for event in events]


def on_page(client, query=""):
    return re.findall(r'name="findings" value="(\w+)"', client.get(f"/findings?{query}").text)


def form_of(client):
    return dict(re.findall(r'name="(csrf|revision-\w+)" value="([^"]*)"', client.get("/findings").text))


def test_the_page_puts_the_gravest_first_and_the_api_keeps_its_order(client, three, triage, listed):
    data, error, wrong = three
    assert listed() == on_page(client, "order=newest") == [wrong, error, data]
    assert listed("order=severity") == on_page(client) == [data, wrong, error]
    assert listed("severity=data&severity=error") == [error, data]
    triage(data, state="fixed")
    assert on_page(client) == [wrong, error, data]


def test_the_order_is_that_of_the_severities(file, triage, listed):
    ids = [file(renamed(division(), number)) for number, _ in enumerate(Severity, 1)]
    for id, severity in zip(ids, Severity, strict=True):
        triage(id, severity=severity)
    assert listed("order=severity") == ids


def test_an_override_outlasts_a_graver_witness_and_a_split(api, client, file, three, triage, labels):
    name = three[1]
    triage(name, severity="form", assignee="Kim")
    file(showing(Kind.STATE_DIVERGENCE, 9, identity=name, version="1.22"))
    assert labels(name) == ("form", "Kim")
    series = '{severity="form",state="open",target="mutant:real-division"}'
    assert f"counterfarm_findings_by_severity{series} 1.0" in client.get("/metrics").text
    part = api(f"/findings/{name}/split", {"variants": [f"{9:012x}"]})
    assert (part["derived_severity"], labels(part["id"]), labels(name)) == ("data", *[("form", "Kim")] * 2)
    triage(name, part["id"], severity="derived", assignee="none")
    assert (labels(name), labels(part["id"])) == (("error", None), ("data", None))


def test_a_merge_keeps_labels_until_it_is_undone(api, three, triage, labels):
    kept, other, _ = three
    triage(kept, assignee="Kim")
    triage(other, severity="crash")
    assert [each["id"] for each in triage(other, kept, merge=True)["findings"]] == [kept]
    assert labels(kept) == ("crash", "Kim")
    api(f"/findings/{kept}/split", {"variants": [other]})
    assert (labels(kept), labels(other)) == (("data", "Kim"), ("crash", None))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"severity": "form"}, {"severity": "data"}),
        ({"assignee": "Kim"}, {"assignee": "Lee"}),
        ({"state": "rejected", "reason": "intended"}, {"state": "accepted", "reason": "known"}),
    ],
)
def test_a_merge_of_conflicting_decisions_saves_nothing(database, three, triage, listed, one, other):
    triage(three[0], state="fixed")
    triage(three[1], **one)
    triage(three[2], **other)
    before = history(database)
    error = triage(*three, merge=True, link="https://tracker.example/1", status=400)["error"]
    assert three[1] in error and three[2] in error
    assert history(database) == before
    triage(*three, merge=True, **other)
    assert listed() == three[:1]


def test_a_refusal_names_the_finding_and_changes_none(database, file, three, triage, labels):
    foreign = file(lost_upsert())
    triage(three[0], state="accepted", reason="known")
    before = history(database)
    for ids, body, said in (
        (three, {"state": "accepted"}, f"{three[1]} accepted needs a reason"),
        ([*three, "f" * 12], {}, f"no finding {'f' * 12}"),
        ([*three, foreign], {"merge": True}, foreign),
        (three, {"revisions": {three[2]: 0}}, f"{three[2]} has changed"),
        (three[:1], {"revisions": {three[2]: 0}}, f"{three[2]} has a revision"),
        (three[:1], {"merge": True}, "two findings or more"),
        ([], {}, "select a finding"),
        (three, {"severity": "high"}, "Choose from data"),
        (three, {"assignee": "x" * 101}, "at most 100"),
        (three, {"assignee": "a\0"}, "control"),
        (three, {"assignee": None}, "nothing to change"),
        (three[:1] * (MOST_AT_ONCE + 1), {}, f"at most {MOST_AT_ONCE}"),
    ):
        assert said in triage(*ids, **{"assignee": "Kim"} | body, status=400)["error"]
    assert history(database) == before and labels(three[0]) == ("data", None)


def test_an_assignee_is_found_in_any_case_and_stays_text(client, three, triage, listed):
    triage(three[0], assignee="  Émile  <b> ")
    assert listed("assignee=éMILE <B>") == three[:1]
    assert listed("assignee=none") == three[:0:-1]
    assert listed("assignee=Kim") == []
    for path in ("/findings", f"/findings/{three[0]}"):
        assert "Émile &lt;b&gt;" in client.get(path).text and "Émile <b>" not in client.get(path).text


def test_labels_change_no_file_of_a_release(database, three, triage):
    def files():
        with database.begin() as session:
            return dict(CorpusSnapshot(session, Selection()).finding_files())

    before = files()
    triage(*three, severity="form", assignee="Kim")
    assert files() == before


@pytest.mark.parametrize(
    ("fields", "actions"),
    [({"state": "accepted", "reason": "known", "severity": "crash"}, 6), ({"merge": "true"}, 4)],
)
def test_a_double_click_on_the_list_is_one_action(client, database, file, three, fields, actions):
    form = form_of(client) | {"all": "on"} | fields
    file(renamed(division(), 4))  # The page did not show it, so "all" leaves it out.
    for _ in range(2):
        assert client.post("/findings", data=form, headers={ACTOR_HEADER: "Kim"}).status_code == 303
    assert [author for _, _, author in history(database)] == ["Kim"] * actions


def test_a_stale_list_saves_nothing_and_keeps_what_was_typed(client, three, triage, labels):
    form = form_of(client) | {"findings": three[1:], "assignee": "Kim"}
    triage(three[0], three[2], merge=True)
    refused = client.post("/findings?severity=error", data=form)
    assert refused.status_code == 400 and f"{three[2]} has become part of {three[0]}" in refused.text
    assert f'Select {three[1]}" checked' in refused.text and 'value="Kim"' in refused.text
    assert labels(three[1]) == ("error", None)


def test_the_commands_take_several_ids(cli, configure, dashboard_database_url, database, three, monkeypatch):
    def ids(*flags):
        return [each["id"] for each in cli("findings", "list", "--json", *flags, status=0).json["findings"]]

    configure(database_url=dashboard_database_url)
    monkeypatch.setenv("LOGNAME", "lee")
    data, error, wrong = three
    assert "no finding ffff" in cli("findings", "mark", data, "ffff", "fixed", status=2).stderr
    cli("findings", "mark", data, error, "accepted", "--reason=known", status=0)
    assert cli("findings", "mark", wrong, "flaky", "--json", status=0).json["state"] == "flaky"
    cli("findings", "severity", error, wrong, "Data", status=0)
    cli("findings", "assign", data, error, "--to=Kim", status=0)
    cli("findings", "severity", wrong, "derived", status=0)
    assert ids() == [wrong, error, data]
    assert ids("--severity=data", "--assignee=kim") == [error, data]
    assert re.findall(r"(?m)^[0-9a-f]{12}", cli("findings", "list", status=0).stdout) == [error, data, wrong]
    assert [author for _, _, author in history(database)] == ["lee"] * 8


@pytest.fixture(scope="module")
def address(tmp_path_factory, dashboard_database_url):
    log = tmp_path_factory.mktemp("triage") / "dashboard.log"
    with served(["dashboard"], log, database_url=dashboard_database_url) as address:
        yield address


@pytest.mark.parametrize("scripts", [True, False])
def test_on_a_phone_one_selects_all_assigns_and_merges(open_page, address, three, labels, listed, scripts):
    page = open_page(address, java_script_enabled=scripts, viewport={"width": 360, "height": 740})
    page.goto("/findings")
    page.get_by_label("Select all").check()
    if scripts:
        page.get_by_label(f"Select {three[0]}").uncheck()
    page.get_by_label("Assign to").fill("Kim")
    page.get_by_label("Assign to").press("Enter")
    expect(page.get_by_text(f"Saved {2 if scripts else 3} findings.")).to_be_visible()
    assert len(listed("assignee=Kim")) == (2 if scripts else 3)
    table = page.locator("#triage table").bounding_box()
    assert table["x"] + table["width"] <= 360
    for id in three[1:]:
        page.get_by_label(f"Select {id}").check()
    page.get_by_role("button", name="Merge into oldest").click()
    expect(page.get_by_text(f"Merged 2 findings into {three[1]}.")).to_be_visible()
    page.goto(f"/findings/{three[1]}")
    page.locator("[name=severity]").select_option("form")
    page.get_by_label("Assignee").fill("")
    page.get_by_role("button", name="Set severity and assignee").click()
    expect(page.locator("#history")).to_contain_text("severity set to form")
    assert labels(three[1]) == ("form", None)
