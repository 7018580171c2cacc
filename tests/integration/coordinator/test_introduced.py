"""A campaign's base tells introduced findings from those that were only just found."""

from datetime import timedelta

import pytest
from msgspec.structs import replace
from script_witnesses import lost_upsert
from sqlalchemy import select
from stepped_farm import bug, searched

from counterfarm.coordinator.campaigns.control import stop_campaign
from counterfarm.coordinator.leases import ownership
from counterfarm.coordinator.leases.jobs import FollowUpResult
from counterfarm.corpus import triage
from counterfarm.corpus.origins import origin_of
from counterfarm.corpus.summary import summarize, witness_on
from counterfarm.corpus.tables import (
    Alert,
    Finding,
    FindingState,
    LeaseKind,
    RunTarget,
    Variant,
    VariantResult,
)
from counterfarm.dashboards.access import Access
from counterfarm.dashboards.app import create_app
from counterfarm.engine.model.bundle import Vote
from counterfarm.engine.model.observation import Kind, Verdict

HOOK, OTHER = "json://127.0.0.1/hook", "json://127.0.0.1/other"
NOTIFY = {"notify": [HOOK]}


def origin(farm, name):
    return farm.do(origin_of, farm.finding(name))


def told(farm):
    alerts = farm.rows(select(Alert).where(Alert.finding_id.is_not(None)))
    return sorted((each.destination, each.kind, each.title) for each in alerts)


def crash(name, variant="", version="1.0"):
    plain = bug(name, variant, version)
    return replace(plain, mismatch=replace(plain.mismatch, kind=Kind.CRASH))


def test_only_what_passes_on_the_base_is_introduced(farm, cli, configure, farm_url):
    farm.night("1.0", "old", found=False)
    farm.night("1.1", "old", "fresh", **NOTIFY)
    assert told(farm) == [(HOOK, "introduced", "fresh"), (HOOK, "new", "old")]
    [batch] = farm.send()
    first, second = batch.message.body.split("\n\n")
    assert "Introduced since 1.0: it passes there, and fails on 1.1." in first and "Also in 1.0." in second

    fresh, old = farm.finding("fresh").id, farm.finding("old").id
    client = create_app(farm.database, Access()).test_client()
    assert [each["id"] for each in client.get("/api/v1/findings?introduced=true").json["findings"]] == [fresh]
    assert client.get(f"/api/v1/findings/{old}").json["origin"]["state"] == "also_in"
    assert "Introduced since 1.0" in client.get(f"/findings/{fresh}").text
    configure(database_url=farm_url)
    assert "Also in 1.0." in cli("findings", "show", old, status=0).stdout
    assert [it["id"] for it in cli("findings", "list", "--introduced", "--json").json["findings"]] == [fresh]


@pytest.mark.parametrize(
    ("versions", "base", "expected"),
    [
        (["1.0"], "", None),
        (["1.0", "1.1", "1.1", "1.1"], "", "1.0"),
        (["1.0", "1.2", "1.1"], "", "1.0"),
        (["1.0", "1.1"], "none", None),
        (["1.0", "1.1"], "v0.9", "0.9"),
        (["1.0", "1.1"], "turso@0.9", "0.9"),
        (["1.0", "1.1"], "duckdb@1.1.0", "1.0"),
        (["1.0", "1.1"], "1.1", None),
    ],
)
def test_the_base_of_the_last_night(farm, versions, base, expected):
    farm.night("0.5", name="another")
    for version in versions:
        farm.night(version, base=base)
    pinned = farm.rows(select(RunTarget.base).order_by(RunTarget.id))[-1]
    assert (pinned and pinned.version) == expected


def test_a_base_that_cannot_be_run_claims_nothing_and_is_tried_once(farm):
    run = farm.start(base="0.9", seeds="0..40", **NOTIFY)
    job = farm.searching()
    farm.commit(job, searched(job, bug("a")))
    tries = 0
    while job := farm.claim():
        if job.kind is LeaseKind.HISTORY:
            tries += 1
            farm.do(ownership.refuse, job.token, "turso 0.9 does not install.")
        else:
            farm.work(job, bug("b"))
    assert (farm.finish(run).search_done, tries) == (True, 1)
    assert told(farm) == [(HOOK, "new", "a"), (HOOK, "new", "b")]
    assert (
        farm.send()[0].message.body.count("The base, 0.9, gave no verdict: turso 0.9 does not install.") == 2
    )


def test_a_run_that_is_stopped_before_the_base_answers_still_tells_its_findings(farm):
    run = farm.start(base="0.9", seeds="0..400", **NOTIFY)
    job = farm.searching()
    farm.commit(job, searched(job, bug("a")))
    assert (origin(farm, "a").state, told(farm)) == ("comparing", [])
    farm.do(stop_campaign, "nightly")
    farm.finish(run)
    assert (origin(farm, "a").state, told(farm)) == ("unknown", [(HOOK, "new", "a")])


def test_a_destination_that_wants_only_new_findings_hears_of_an_introduced_one_once(farm):
    older = {"notify": [{"url": HOOK, "kinds": ["new", "fixed"]}, {"url": OTHER, "kinds": ["introduced"]}]}
    farm.night("1.0", "old", **older)
    farm.night("1.1", "old", "fresh", **older)
    farm.night("1.1", "old", "fresh", name="second", **NOTIFY)
    assert told(farm) == [(HOOK, "new", "fresh"), (HOOK, "new", "old"), (OTHER, "introduced", "fresh")]


def test_a_merge_with_a_finding_that_the_base_has_takes_the_claim_back_until_it_is_undone(farm):
    farm.night("1.0", "old")
    farm.night("1.1", "old", "fresh")
    farm.do(triage.merge, farm.finding("fresh").id, [farm.finding("old").id])
    assert origin(farm, "fresh").state == "also_in"
    farm.do(triage.split, farm.finding("fresh").id, [farm.finding("old").id])
    assert origin(farm, "fresh").state == "introduced"


def test_severity_routes_alerts_and_orders_a_digest(farm):
    notify = [HOOK, {"url": OTHER, "severities": ["data", "wrong_result"]}]
    farm.night("1.0", crash("a"), "b", crash("c"), "d", notify=notify)
    bodies = {batch.destination: batch.message.body for batch in farm.send()}
    named = [line.rpartition("severity: ")[2] for line in bodies[HOOK].splitlines() if "severity: " in line]
    assert named == ["wrong_result)"] * 2 + ["crash)"] * 2
    assert bodies[OTHER].count("New finding") == 2 and "crash" not in bodies[OTHER]

    farm.night("1.0", crash("a"), ("a", "graver"), "b", crash("c"), crash("c", "alike"), "d", notify=notify)
    bodies = {batch.destination: batch.message.body for batch in farm.send()}
    assert "New finding" not in bodies[HOOK] and farm.finding("c").id in bodies[HOOK]
    assert "Its severity was crash until now." in bodies[OTHER] and farm.finding("c").id not in bodies[OTHER]


def test_lost_data_waits_for_its_base_like_any_finding(farm):
    lost = replace(lost_upsert().mismatch, kind=Kind.STATE_DIVERGENCE)
    farm.night(
        "1.0",
        replace(bug("a"), trace=lost_upsert().trace, steps=lost_upsert().steps, mismatch=lost),
        "b",
        base="0.9",
        notify=[{"url": HOOK, "severities": ["data"]}],
    )
    assert told(farm) == [(HOOK, "introduced", "a")]
    assert create_app(farm.database, Access()).test_client().get("/api/v1/overview").json["losing_data"] == 1


def late_evidence(farm, votes, versions, meanwhile=lambda: None):
    """Return the messages that follow an alert which left before its votes and its bisection."""
    farm.start(votes=True, bisect=True, **NOTIFY)
    job = farm.searching()
    farm.commit(job, searched(job, bug("a")))
    assert len(farm.send()) == 1
    meanwhile()
    messages = []
    while job := farm.claim():
        [key] = job.witnesses
        is_vote = job.kind is LeaseKind.VOTES
        farm.commit(job, FollowUpResult({key: votes}) if is_vote else FollowUpResult({}, {key: versions}))
        farm.step()
        messages += [batch.message.body for batch in farm.send(timedelta(hours=1))]
    assert farm.rows(select(Alert).where(Alert.outdated_evidence.is_not(None))) == []
    return messages


def test_late_votes_and_a_late_bisection_make_one_follow_up(farm):
    [text] = late_evidence(farm, [Vote("postgres 18", "target")], [("0.9", Verdict.NO_WITNESS, "")])
    assert (
        text.startswith("More on finding") and "Broke between 0.9 and 1.0." in text and "postgres 18" in text
    )


def test_nothing_new_is_no_follow_up(farm):
    assert late_evidence(farm, [], [("0.9", Verdict.INCONCLUSIVE, "it does not install")]) == []


def test_a_finding_that_was_decided_meanwhile_gets_no_follow_up(farm):
    def reject():
        farm.do(triage.mark, farm.finding("a").id, FindingState.REJECTED, reason="by design")

    assert late_evidence(farm, [Vote("postgres 18", "target")], [], reject) == []


def test_the_news_has_what_broke_first_and_leads_to_its_rest(farm):
    many = [f"old {number}" for number in range(12)]
    farm.night("0.8", "back", "going")
    farm.night("0.9", "going")
    farm.bugs_on["0.9"] += [*map(bug, many), crash("mild")]
    farm.night("1.0", *many, crash("mild"), crash("fresh"), "back")
    client = create_app(farm.database, Access()).test_client()
    titles = [item["finding"]["title"] for item in client.get("/api/v1/news").json["items"]]
    assert titles[:2] + titles[-2:] == ["back", "fresh", "mild", "going"] and len(titles) == 16
    assert '<a href="/news#news-13">and 4 more</a>' in client.get("/").text
    assert 'id="news-16"' in client.get("/news").text

    farm.night("1.0", *many, crash("mild"), crash("fresh"), "back")
    overview = client.get("/api/v1/overview").json
    assert [item["finding"]["title"] for item in overview["news"]["items"]] == ["back", "fresh"]
    assert (overview["introduced"], len(farm.rows(select(Finding)))) == (1, 16)


def test_an_introduced_finding_shows_a_witness_that_passes_on_the_base(farm):
    farm.night("1.0")
    farm.night("1.1", ("fresh", "one"), ("fresh", "other"))
    shown = farm.rows(select(Variant).where(Variant.witness_id == farm.finding("fresh").witness_id))[0]
    farm.change(
        VariantResult,
        VariantResult.variant == shown.id,
        VariantResult.version == "1.0",
        verdict="inconclusive",
    )
    farm.do(lambda session: summarize(session, session.get_one(Finding, shown.finding_id)))
    assert origin(farm, "fresh").state == "introduced"
    assert farm.finding("fresh").witness_id != shown.witness_id
    told_of = farm.do(lambda session: witness_on(session, session.get_one(Finding, shown.finding_id), "1.1"))
    assert told_of.id == farm.finding("fresh").witness_id
