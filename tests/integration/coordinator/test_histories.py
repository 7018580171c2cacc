"""Variants have their own histories, from which findings, splits, proposals and alerts follow."""

import json
from datetime import timedelta

import pytest
from folders import ROOT
from history_checks import HistoryCheck
from msgspec.structs import replace
from script_witnesses import lost_upsert, witness
from scripts import read_script
from sqlalchemy import select
from stepped_farm import bug, searched

from counterfarm.coordinator.campaigns.control import stop_campaign
from counterfarm.coordinator.leases.jobs import ReshrinkResult
from counterfarm.coordinator.scheduling.retention import delete_old_rows
from counterfarm.corpus import triage
from counterfarm.corpus.bulk_triage import Decision, decide
from counterfarm.corpus.database import now
from counterfarm.corpus.findings import find, witness_bundle
from counterfarm.corpus.labels import ASSIGNEE, SEVERITY
from counterfarm.corpus.proposals import merge_proposals
from counterfarm.corpus.releases.known_folder import write_known
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.tables import NOT_MERGED, Alert, Finding, FindingState, LeaseKind, Witness
from counterfarm.dashboards.access import Access
from counterfarm.dashboards.app import create_app
from counterfarm.engine.compare.severity import Severity
from counterfarm.engine.model.bundle import RECIPE, short_hash
from counterfarm.engine.model.cause import Cause
from counterfarm.engine.model.observation import Kind
from counterfarm.hunting.known import Novelty, read_known

NOTIFY = {"notify": ["json://127.0.0.1/hook"]}
OTHER, THIRD = ("a", "other"), ("a", "third")


def home(farm, name, variant=""):
    """The finding that holds a variant."""
    ids = bug(name, variant).fingerprint
    return farm.rows(select(Finding).where(Finding.variants.any(identity=ids.identity, id=ids.variant)))[0]


def alerts(farm):
    return [(each.kind, each.finding_id) for each in farm.rows(select(Alert).order_by(Alert.id))]


def test_a_variant_that_an_earlier_version_passes_arrives_as_a_new_finding(farm):
    farm.night("1.0", "a", **NOTIFY)
    farm.do(triage.mark, farm.finding("a").id, FindingState.ACCEPTED, reason="reported")
    farm.night("1.1", "a", OTHER, **NOTIFY)
    old, new = home(farm, "a"), home(farm, *OTHER)
    assert (old.state, new.state, new.reason) == ("accepted", "open", "")
    assert alerts(farm) == [("new", old.id), ("introduced", new.id)]
    assert "Introduced since 1.0" in farm.send()[0].message.body

    farm.night("1.1", "a", OTHER, THIRD, **NOTIFY)
    assert home(farm, *THIRD).id == new.id
    assert alerts(farm)[-2:] == [("introduced", new.id), ("variants", None)]


def test_a_variant_with_the_same_history_joins_its_finding(farm):
    farm.night("1.0", "a")
    farm.bugs_on["1.0"].append(bug(*OTHER))  # It was there, but the search did not meet it.
    farm.night("1.1", "a", OTHER)
    assert [each.variant_count for each in farm.rows(select(Finding))] == [2]


def test_a_variant_met_on_an_old_version_does_not_undo_a_fix(farm):
    for night in (("1.0", "a"), ("1.1",), ("1.0", "a", OTHER)):
        farm.night(*night)
    [finding] = farm.rows(select(Finding))
    assert (finding.state, finding.fixed_version, finding.variant_count) == ("fixed", "1.1", 2)


def test_a_stopped_run_still_settles_its_new_variants(farm):
    farm.night("1.0", "a")
    run = farm.start(targets=["turso@1.1"], seeds="0..100")
    while (job := farm.searching()).kind is not LeaseKind.SEARCH:
        farm.work(job)
    farm.commit(job, searched(job, bug(*OTHER, version="1.1")))
    farm.do(stop_campaign, "nightly")
    farm.finish(run)
    assert (home(farm, "a").state, home(farm, *OTHER).state) == ("fixed", "open")


def test_a_half_fixed_finding_is_split_and_neither_half_is_new(farm):
    farm.night("1.0", "a", **NOTIFY)
    farm.night("1.0", "a", OTHER)
    farm.do(triage.mark, farm.finding("a").id, FindingState.ACCEPTED, reason="reported")
    farm.night("1.1", OTHER, **NOTIFY)
    fixed, live = home(farm, "a"), home(farm, *OTHER)
    assert (fixed.id, fixed.state) == (farm.finding("a").id, "fixed")
    assert (live.state, live.reason, live.witness_id) == ("accepted", "reported", bug(*OTHER, "1.1").id)
    farm.do(triage.mark, live.id, FindingState.OPEN)
    farm.night("1.1", OTHER, **NOTIFY)
    assert alerts(farm) == [("new", fixed.id), ("fixed", fixed.id)]
    assert f"are now in {live.id} (accepted)" in farm.send()[0].message.body


def test_a_regression_blames_only_the_variant_that_is_back(farm):
    for night in (("1.0", "a"), ("1.0", "a", OTHER), ("1.1",)):
        farm.night(*night)
    farm.night("1.2", OTHER, found=False, **NOTIFY)
    innocent, back = home(farm, "a"), home(farm, *OTHER)
    assert (innocent.state, back.state) == ("fixed", "regressed")
    assert alerts(farm) == [("regressed", back.id)]
    farm.night("1.3", OTHER)  # The finding moves on before the alert has left.
    text = farm.send()[0].message.body
    assert "Actual, from turso 1.2" in text and f"counterfarm replay {bug(*OTHER, '1.2').id}" in text


def test_a_persons_split_leaves_the_innocent_half_fixed(farm):
    farm.night("1.0", "a", "b")
    name = farm.do(triage.merge, farm.finding("a").id, [farm.finding("b").id]).id
    farm.night("1.1")
    farm.night("1.2", "b")
    assert (farm.finding("a").state, farm.finding("a").title) == ("regressed", "b")
    farm.do(triage.split, name, [farm.finding("b").id])
    assert (farm.finding("a").state, farm.finding("b").state) == ("fixed", "regressed")


def test_another_trace_with_a_fixed_variants_fingerprint_is_no_regression(farm):
    farm.night("1.0", "a")
    farm.night("1.1")
    farm.night("1.2", replace(bug("a", version="1.2"), trace=read_script("SELECT 9 / 2;", "script")))
    assert sorted(farm.rows(select(Finding.state))) == ["fixed", "open"]


def test_another_bug_in_the_unshrunk_trace_is_filed_and_keeps_nothing_open(farm):
    farm.night("1.0", "a")
    run = farm.start(targets=["turso@1.1"])
    farm.work(farm.searching())
    job = farm.searching()
    assert (job.kind, [it.id for it in job.witnesses.values()]) == (LeaseKind.RESHRINK, [bug("a").id])
    farm.commit(job, ReshrinkResult([bug("b", version="1.1")]))
    farm.finish(run)
    assert (farm.finding("a").state, farm.finding("b").state) == ("fixed", "open")


def test_a_reopened_finding_is_not_closed_by_the_pass_that_was_overruled(farm):
    farm.night("1.0", "a")
    farm.night("1.1")
    farm.do(triage.mark, farm.finding("a").id, FindingState.OPEN)
    farm.night("1.1")
    assert farm.finding("a").state == "open"
    farm.night("1.2")
    assert farm.finding("a").state == "fixed"


def test_a_simpler_witness_never_makes_a_finding_look_milder(farm):
    mild = bug(*OTHER)
    lost = replace(lost_upsert().mismatch, kind=Kind.STATE_DIVERGENCE)
    farm.night(
        "1.0", replace(bug("a"), trace=lost_upsert().trace, steps=lost_upsert().steps, mismatch=lost), mild
    )
    finding = farm.finding("a")
    assert (finding.kind, finding.severity, finding.variant_count) == ("state_divergence", "data", 2)


def test_known_variants_keep_their_labels_in_a_split_and_new_ones_start_without(farm):
    farm.night("1.0", "a", OTHER)
    farm.do(decide, [farm.finding("a").id], Decision(labels={SEVERITY: Severity.FORM, ASSIGNEE: "Kim"}))
    farm.night("1.1", "a", THIRD)
    parts = [home(farm, *name) for name in (("a",), OTHER, THIRD)]
    assert len({part.id for part in parts}) == 3
    labels = [(part.severity, part.assignee) for part in parts]
    assert labels == [("form", "Kim"), ("form", "Kim"), ("wrong_result", None)]


def test_findings_that_the_same_versions_broke_and_fixed_are_proposed_as_one(farm, cli, configure, farm_url):
    for night in (("1.0", "old"), ("1.1", "old", "a", "b", "stays"), ("1.2", "stays")):
        farm.night(*night)
    first, second = farm.finding("a").id, farm.finding("b").id
    configure(database_url=farm_url)
    shown = cli("findings", "show", first, status=0).stdout
    assert f"counterfarm findings merge {first} {second}" in shown and shown.count("findings merge") == 1
    client = create_app(farm.database, Access()).test_client()
    [proposal] = client.get(f"/api/v1/findings/{first}").json["proposals"]
    assert proposal["why"] == "both broke between 1.0 and 1.1 and were fixed between 1.1 and 1.2"
    assert f"Merge into {second}" in client.get(f"/findings/{first}").text

    farm.do(triage.merge, first, [second])
    farm.do(triage.split, first, [second])
    assert farm.do(lambda session: merge_proposals(session, find(session, first))) == []


def test_old_replays_go_unless_a_variant_or_an_alert_has_them(farm):
    for night in (("1.0", "a"), ("1.1",), ("1.2", "a"), ("1.3", "a"), ("1.4", "a")):
        farm.night(*night, found=night[0] == "1.0", **NOTIFY)
    farm.do(delete_old_rows, farm.do(now) + timedelta(days=400))
    assert sorted(farm.rows(select(Witness.version))) == ["1.0", "1.2", "1.4"]


@pytest.mark.parametrize(
    "renamed",
    [
        pytest.param(lambda bundle: (bundle.fingerprint.identity, bundle.id), id="one for one"),
        pytest.param(lambda bundle: (bundle.id, bundle.id), id="several for one"),
        pytest.param(lambda bundle: ("all", bundle.id), id="one identity for several"),
        pytest.param(lambda bundle: ("all", "all"), id="one fingerprint for several"),
    ],
)
def test_a_new_recipe_keeps_ids_marks_and_merges(farm, tmp_path, renamed):
    def today(bundle):
        identity, variant = map(short_hash, renamed(bundle))
        mark = replace(bundle.fingerprint, recipe=RECIPE + 1, identity=identity, variant=variant)
        return replace(bundle, fingerprint=mark)

    def decisions():
        return {
            each.id: (each.state, each.merged_into, each.variant_count) for each in farm.rows(select(Finding))
        }

    stored = [bug("a"), bug(*OTHER), bug("b"), bug("merged"), bug("rejected")]
    farm.night("1.0", *stored)
    farm.do(triage.merge, farm.finding("b").id, [farm.finding("merged").id])
    farm.do(triage.mark, farm.finding("rejected").id, FindingState.REJECTED, reason="by design")
    before, homes = decisions(), [farm.do(find, each.id).id for each in stored]

    for _ in range(2):
        farm.night("1.0", *map(today, stored), **NOTIFY)
    assert (decisions(), alerts(farm)) == (before, [])
    assert [farm.do(find, each.id).id for each in stored] == homes
    assert [farm.do(find, each.fingerprint.identity).id for each in stored] == homes
    assert farm.do(find, today(bug("a")).fingerprint.identity).state == "open"

    farm.do(write_known, tmp_path / "known", Selection())
    known = read_known(tmp_path / "known")
    assert {known.novelty(each) for each in (*stored, *map(today, stored))} == {Novelty.KNOWN}
    assert [known.owner_of(today(each)).id for each in stored] == homes


def test_a_crash_is_fixed_by_a_release_that_refuses_the_statement(farm):
    crash = witness("CREATE TABLE t (a); SELECT 0 FROM (t);", "turso@0.4.4")
    farm.finish_for_real(farm.start(targets=["turso@0.4.4"]), [crash])
    farm.finish_for_real(farm.start(targets=["turso@0.8.4"], **NOTIFY), [])
    assert farm.rows(select(Finding.state)) == ["fixed"]
    assert "now refuses what failed, as unsupported" in farm.send()[0].message.body


def test_what_a_farm_says_after_two_real_releases_is_true(farm, cli, configure, farm_url):
    cases = {case["name"]: case for case in json.loads((ROOT / "benchmarks/cases/sql.json").read_text())}

    def lookalike(name, version):
        """A real bug, as a grouping would name it that takes all for one."""
        found = witness(";\n".join(cases[f"turso-{name}"]["sql"]), f"turso@{version}")
        return replace(
            found, fingerprint=replace(found.fingerprint, identity="a" * 12, variant=short_hash(name))
        )

    nights = {
        "0.6.1": ["correlated-subquery-in-sum", "left-join-derived-or-false", "or-ignore-skips-do-update"],
        "0.8.4": ["left-join-where-equality-dropped"],
    }
    for version, names in nights.items():
        run = farm.start(targets=[f"turso@{version}"], **NOTIFY)
        farm.finish_for_real(run, [lookalike(name, version) for name in names])

    findings = farm.rows(select(Finding).where(NOT_MERGED))
    assert sorted((each.state, each.variant_count) for each in findings) == [
        ("fixed", 2),
        ("open", 1),
        ("open", 1),
    ]
    shown = {
        farm.do(witness_bundle, each.witness_id).target.version for each in findings if each.state == "open"
    }
    assert shown == {"0.8.4"}
    check = HistoryCheck(farm.database, "turso", list(nights))
    assert (check.wrong, len(check.checked)) == ([], 7)

    configure(database_url=farm_url)
    first = farm.rows(select(Alert).order_by(Alert.id))[0]
    assert cli("replay", first.witness_id, "--json", status=1).json["target"] == "turso@0.6.1"


def caused(name, *needs, version="1.0"):
    found = bug(name, version=version)
    return replace(found, fingerprint=replace(found.fingerprint, cause=Cause("wrong data", needs)))


def test_a_witness_joins_the_finding_whose_cause_explains_it(farm):
    plain, elaborate = caused("plain", "join"), caused("elaborate", "join", "limit")
    farm.night("1.0", plain, **NOTIFY)
    farm.night("1.0", plain, elaborate, caused("unrelated", "limit", "window"), **NOTIFY)
    assert home(farm, "elaborate").id == home(farm, "plain").id != home(farm, "unrelated").id
    assert [kind for kind, _ in alerts(farm)] == ["new", "new", "variants"]


def test_a_plainer_witness_joins_a_finding_of_its_own_run(farm):
    run = farm.start(targets=["turso@1.0"], seeds="0..1000")
    job = farm.searching()
    farm.commit(job, searched(job, caused("elaborate", "join", "limit"), seeds=1))
    farm.finish(run, caused("elaborate", "join", "limit"), caused("plain", "join"))
    assert home(farm, "plain").id == home(farm, "elaborate").id == short_hash("elaborate")


def test_a_plainer_witness_of_a_later_run_is_news_and_is_proposed_for_a_merge(farm):
    plain, elaborate = caused("plain", "join"), caused("elaborate", "join", "limit")
    farm.night("1.0", elaborate)
    farm.night("1.0", elaborate, plain)
    proposed = farm.do(lambda session: merge_proposals(session, find(session, home(farm, "plain").id)))
    assert [each.id for each in proposed] == [home(farm, "elaborate").id]


def test_a_rejected_finding_explains_no_witness(farm):
    farm.night("1.0", caused("plain", "join"))
    farm.do(triage.mark, home(farm, "plain").id, FindingState.REJECTED, reason="intended")
    farm.night("1.0", caused("plain", "join"), caused("elaborate", "join", "limit"))
    assert home(farm, "elaborate").state == "open"
