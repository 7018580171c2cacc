"""Searching and triaging findings, through the pages and the API."""

import html
import re

import pytest
from dashboard_helpers import renamed, submit
from msgspec.structs import replace
from script_witnesses import division, lost_upsert, right_join

from counterfarm.corpus.findings import find, variants_of
from counterfarm.corpus.summary import summarize
from counterfarm.corpus.tables import FindingState
from counterfarm.corpus.versions import record_verdict
from counterfarm.dashboards.access import ACTOR_HEADER, UNNAMED_ACTOR
from counterfarm.engine.model.observation import Verdict

ISSUE = "https://tracker.example/1"


def listed(client, **query):
    return [each["id"] for each in client.get("/api/v1/findings", query_string=query).json["findings"]]


def read(client, name):
    return client.get(f"/api/v1/findings/{name}").json


def act(client, name, action, **body):
    return client.post(f"/api/v1/findings/{name}/{action}", json=body)


def form_of(client, name):
    """The triage form's fields, as a tab that is opened now holds them."""
    page = client.get(f"/findings/{name}").text
    fields = {
        key: re.search(rf'name="{key}" value="([^"]*)"', page)[1] for key in ("csrf", "revision", "link")
    }
    reason = re.search(r'name="reason"[^>]*>([^<]*)', page)[1]
    return fields | {"reason": html.unescape(reason), "state": re.search(r"<option selected>(\w+)", page)[1]}


@pytest.fixture
def two(file):
    return file(renamed(division(), 1)), file(renamed(division(), 2))


@pytest.fixture
def fix(database):
    def fix_in(name, version):
        with database.begin() as session:
            finding = find(session, name)
            for variant in variants_of(session, finding):
                record_verdict(variant, version, Verdict.NO_WITNESS)
                variant.state, variant.fixed_version = FindingState.FIXED, version
            summarize(session, finding)

    return fix_in


def test_the_version_filter_lists_only_what_failed_there(client, file, fix):
    name = file(right_join())
    fix(name, "3.50.0.0")
    act(client, name, "mark", state="accepted", reason="still there")
    assert read(client, name)["state"] == "accepted"
    found = [listed(client, version=version) for version in ("3.41.0.0", "3.41.0", "3.50.0.0", "3.4")]
    assert found == [[name], [name], [], []]


def test_a_search_reaches_every_title_id_kind_and_contract(client, file):
    long = renamed(lost_upsert(), 1, title="Écart in a total")
    name = file(long)
    file(renamed(long, 1, title="A later title", version="2.0"))
    other = renamed(division(), 2, title="A merged title")
    other = replace(
        other,
        contract=replace(other.contract, name="other"),
        target=replace(other.target, engine=long.target.engine),
    )
    act(client, file(other), "merge", into=name)
    file(right_join())
    for words in ("écart", "later TITLE", "merged", other.fingerprint.identity, other.id, long.id):
        assert listed(client, q=words) == [name], words
    for query in ({"kind": long.mismatch.kind}, {"kind": other.mismatch.kind}, {"contract": "other"}):
        assert name in listed(client, **query), query


def test_a_repeated_state_lists_both(client, file, two):
    act(client, two[0], "mark", state="accepted", reason="known")
    act(client, file(right_join()), "mark", state="fixed")
    assert sorted(listed(client, state=["open", "accepted"])) == sorted(two)


def test_a_version_shows_the_witness_that_was_recorded_on_it(client, file):
    old, new = (renamed(division(), 1, version=version) for version in ("1.0", "2.0"))
    name = file(old)
    file(new)
    assert read(client, name)["witness_id"] == new.id
    assert f"/findings/{name}?version=1.0" in client.get("/findings?version=1.0").text
    assert f"counterfarm replay {old.id}" in client.get(f"/findings/{name}?version=1.0").text


def test_a_merge_keeps_a_decision_and_its_history_until_it_is_undone(client, two):
    live, accepted = two
    act(client, accepted, "mark", state="accepted", reason="reported", link=ISSUE)
    merged = act(client, accepted, "merge", into=live).json
    assert (merged["state"], merged["reason"], merged["link"]) == ("accepted", "reported", ISSUE)
    assert f"reported {ISSUE}" in [line["note"] for line in merged["history"]]
    act(client, live, "split", variants=[accepted])
    assert [(it["state"], it["link"]) for it in (read(client, each) for each in two)] == [
        ("open", ""),
        ("accepted", ISSUE),
    ]


def test_a_live_bug_is_not_rejected_by_a_merge(client, two):
    act(client, two[0], "mark", state="rejected", reason="by design")
    for name, into in (two, two[::-1]):
        refused = act(client, name, "merge", into=into)
        assert refused.status_code == 400 and "Is it a bug or not?" in refused.text


def test_a_merge_into_a_fixed_finding_is_undone_by_a_split(client, two, fix):
    def facts(name):
        return {
            key: value
            for key, value in read(client, name).items()
            if key not in ("history", "revision", "last_seen_at")
        }

    fixed, live = two
    fix(fixed, "1.2")
    before = list(map(facts, two))
    assert act(client, live, "merge", into=fixed).json["state"] == "open"
    act(client, fixed, "split", variants=[live])
    assert list(map(facts, two)) == before


def test_the_form_keeps_the_reason_and_can_remove_the_link(client, two):
    name = two[0]
    act(client, name, "mark", state="accepted", reason="one\ntwo")
    for link in (ISSUE, ""):
        client.post(f"/findings/{name}/mark", data=form_of(client, name) | {"link": link})
        assert (read(client, name)["reason"], read(client, name)["link"]) == ("one\ntwo", link)


def test_the_api_keeps_what_is_not_given(client, two):
    act(client, two[0], "mark", state="accepted", reason="known")
    act(client, two[0], "mark", state="accepted", link=ISSUE)
    kept = act(client, two[0], "mark", state="accepted", link="").json
    assert (kept["reason"], kept["link"]) == ("known", ISSUE)
    assert act(client, two[0], "mark", state="accepted", remove_link=True).json["link"] == ""


def test_a_tab_that_was_opened_before_a_merge_saves_nothing(client, two):
    kept, merged = two
    tab = form_of(client, merged) | {"state": "rejected", "reason": "noise"}
    act(client, merged, "merge", into=kept)
    refused = client.post(f"/findings/{merged}/mark", data=tab)
    assert refused.status_code == 400 and f"has become part of {kept}" in refused.text
    assert read(client, kept)["state"] == "open"


def test_a_double_click_is_one_action_that_names_its_author(client, two):
    kept, merged = two
    form = form_of(client, kept) | {"state": "accepted", "reason": "one\r\ntwo"}
    merge = {"into": kept, "revision": read(client, merged)["revision"]}
    for _ in range(2):
        assert (
            client.post(f"/findings/{kept}/mark", data=form, headers={ACTOR_HEADER: "Kim"}).status_code == 303
        )
    for _ in range(2):
        assert submit(client, f"/findings/{kept}", f"/findings/{merged}/merge", **merge).status_code == 303
    actions = [(line["action"], line["author"]) for line in read(client, kept)["history"] if line["author"]]
    assert actions == [("marked", "Kim"), ("merged", UNNAMED_ACTOR)]
