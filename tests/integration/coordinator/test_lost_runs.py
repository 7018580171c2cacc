"""A run that did not do its search says so, whether or not a known bug still fails."""

from datetime import timedelta

import pytest
from sqlalchemy import func, select
from stepped_farm import bug, searched

from counterfarm.coordinator.campaigns.control import remove_campaign, stop_campaign
from counterfarm.coordinator.leases import ownership
from counterfarm.coordinator.scheduling.retention import delete_old_rows
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Campaign, Lease, LeaseKind, LeaseState, Run, RunTarget, Worker
from counterfarm.dashboards.access import Access
from counterfarm.dashboards.app import create_app
from counterfarm.engine.model.observation import Verdict

HOOK = "json://127.0.0.1/hook"
MINUTE = timedelta(minutes=1)


@pytest.fixture(scope="module")
def client(farm_database):
    return create_app(farm_database, Access()).test_client()


@pytest.fixture(params=[True, False], ids=["known bug", "no bug"])
def bugs(request, farm):
    """The bugs that an earlier night found, and that the target still has."""
    if not request.param:
        return []
    farm.night("1.0", "a", notify=[HOOK])
    farm.send()
    return [bug("a")]


def begin_search(farm, bugs, budget="1h"):
    run = farm.start(seeds=None, budget=budget, notify=[HOOK])
    while (job := farm.searching()).kind is not LeaseKind.SEARCH:
        farm.work(job, *bugs)
    return run, job


def pass_time(farm, time):
    """Move all that has happened so far into the past."""
    farm.change(Campaign, created_at=Campaign.created_at - time)
    farm.change(Run, started_at=Run.started_at - time)
    farm.change(RunTarget, deadline=RunTarget.deadline - time)
    columns = (Lease.claimed_at, Lease.expires_at, Lease.finished_at)
    farm.change(Lease, **{column.key: column - time for column in columns})


def work_for(farm, job, time, result=None):
    """Let the time pass with the lease renewed, and commit it."""
    pass_time(farm, time)
    farm.change(Lease, Lease.id == job.token.lease, expires_at=func.now() + MINUTE)
    assert farm.commit(job, result or searched(job))


def assert_lost(farm, client, run, bugs, why):
    ended = farm.finish(run, *bugs, found=False)
    assert ended.verdict is (Verdict.WITNESSED if bugs else Verdict.INCONCLUSIVE)
    assert why in ended.reason
    (batch,) = farm.send()
    assert "Inconclusive run" in batch.message.body and why in batch.message.body
    campaign = client.get("/api/v1/campaigns/nightly").json
    assert (campaign["health"], campaign["last_run"]["search_done"]) == ("inconclusive", False)
    assert 'counterfarm_last_run_inconclusive{campaign="nightly"} 1' in client.get("/metrics").text
    assert "search not done" in client.get(f"/runs/{run}").text or not bugs


def assert_healthy(farm, client, run, bugs):
    ended = farm.finish(run, *bugs, found=False)
    assert (ended.verdict, ended.reason) == (Verdict.WITNESSED if bugs else Verdict.NO_WITNESS, "")
    assert farm.send() == []
    campaign = client.get("/api/v1/campaigns/nightly").json
    assert (campaign["health"], campaign["last_run"]["search_done"]) == ("healthy", True)


def test_a_farm_that_dies_as_the_search_begins(farm, client, bugs):
    run, _ = begin_search(farm, bugs)
    pass_time(farm, 90 * MINUTE)
    assert_lost(farm, client, run, bugs, "no work was done")
    (column,) = client.get("/api/v1/matrix").json["targets"]
    assert column["cells"]["crud"]["search_done"] is False and column["cells"]["crud"]["reason"]


def test_a_short_budget_lost_after_its_first_block(farm, client, bugs):
    run, job = begin_search(farm, bugs, "1m")
    work_for(farm, job, MINUTE / 60)
    pass_time(farm, MINUTE)
    assert_lost(farm, client, run, bugs, "no work was done")


def test_a_farm_that_is_back_only_for_the_last_minute(farm, client, bugs):
    run, job = begin_search(farm, bugs)
    work_for(farm, job, MINUTE)
    pass_time(farm, 58 * MINUTE)
    work_for(farm, farm.searching(), 2 * MINUTE)
    assert_lost(farm, client, run, bugs, "no work was done")


@pytest.mark.parametrize("renews", [True, False])
def test_a_machine_that_sleeps_through_the_budget_with_a_lease_in_hand(farm, client, bugs, renews):
    run, job = begin_search(farm, bugs)
    farm.change(Lease, Lease.id == job.token.lease, expires_at=func.now() + MINUTE)
    pass_time(farm, 90 * MINUTE)
    if renews:
        assert farm.do(ownership.renew, job.token)
    assert farm.commit(job, searched(job))
    assert_lost(farm, client, run, bugs, "no work was done")


def test_a_budget_that_ends_before_one_block(farm, client, bugs):
    run, job = begin_search(farm, bugs)
    work_for(farm, job, 60 * MINUTE, searched(job, seeds=2))
    assert_lost(farm, client, run, bugs, "only 2 of at least 20 traces")


@pytest.mark.parametrize("leases_done", range(4))
def test_a_stop_in_any_phase(farm, client, bugs, leases_done):
    run = farm.start(seeds="0..1000", notify=[HOOK])
    kinds = []
    for _ in range(leases_done):
        kinds.append((job := farm.claim()).kind)
        farm.work(job, *bugs, found=False)
    farm.do(stop_campaign, "nightly")
    assert_lost(farm, client, run, bugs if LeaseKind.REPLAY in kinds else [], "the run was stopped")


def test_workers_that_all_go_away_after_the_replay(farm, client, bugs):
    run, job = begin_search(farm, bugs)
    farm.die(job)
    farm.change(Worker, seen_at=func.now() - 600 * MINUTE)
    farm.step()
    farm.change(RunTarget, unattended_since=func.now() - 20 * MINUTE)
    assert_lost(farm, client, run, bugs, "no worker can take it")


def test_a_short_outage_loses_no_night(farm, client, bugs):
    run, job = begin_search(farm, bugs)
    work_for(farm, job, 20 * MINUTE)
    pass_time(farm, 10 * MINUTE)
    work_for(farm, farm.searching(), 30 * MINUTE)
    assert_healthy(farm, client, run, bugs)


def test_a_target_that_waits_for_its_turn_loses_no_night(farm, client):
    run = farm.start(targets=["turso@1.0", "turso@2.0", "turso@3.0"], seeds=None, budget="3m", notify=[HOOK])
    for _ in range(12):
        if job := farm.searching():
            work_for(farm, job, MINUTE)
    assert_healthy(farm, client, run, [])


def test_a_mismatch_cut_off_by_the_budget_is_no_news_beside_a_witness(farm, client):
    farm.night("1.0", "a", notify=[HOOK])
    farm.send()
    run, job = begin_search(farm, [bug("a")])
    result = searched(job)
    result.tallies["crud"].unexamined = 1
    work_for(farm, job, 60 * MINUTE, result)
    assert_healthy(farm, client, run, [bug("a")])


def test_fewer_seeds_than_a_block_are_enough_when_no_more_were_asked_for(farm, client, bugs):
    assert_healthy(farm, client, farm.start(seeds="0..5", notify=[HOOK]), bugs)


def test_a_run_of_days_keeps_the_leases_that_show_its_work(farm, client):
    run, job = begin_search(farm, [], "72h")
    work_for(farm, job, timedelta(hours=40))
    pass_time(farm, timedelta(hours=32))
    farm.do(delete_old_rows, farm.do(now))
    assert farm.rows(select(Lease).where(Lease.kind == LeaseKind.SEARCH, Lease.state == LeaseState.DONE))
    assert_healthy(farm, client, run, [])


def test_a_removed_campaign_sends_nothing(farm):
    run, job = begin_search(farm, [])
    farm.commit(job, searched(job))
    farm.do(remove_campaign, "nightly")
    assert farm.finish(run).verdict is Verdict.INCONCLUSIVE
    assert farm.send() == []


def test_the_commands_give_both_facts(farm, cli, configure, farm_url):
    farm.night("1.0", "a")
    run, job = begin_search(farm, [bug("a")])
    farm.die(job)
    farm.do(stop_campaign, "nightly")
    farm.finish(run)
    configure(database_url=farm_url)
    shown = cli("campaign", "show", "nightly", "--json", status=0).json
    for document in (shown, *shown["progress"]):
        assert (document["verdict"], document["search_done"]) == ("witnessed", False)
    assert "witnessed, search not done" in cli("campaign", "show", "nightly", status=0).stdout
