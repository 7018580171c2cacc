from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError
from stepped_farm import WORKER, bug, searched

from counterfarm.coordinator.campaigns.control import remove_campaign, stop_campaign
from counterfarm.coordinator.leases import ownership, workers
from counterfarm.coordinator.scheduling import phases
from counterfarm.coordinator.scheduling.dispatch import messages_due
from counterfarm.coordinator.scheduling.retention import delete_old_rows
from counterfarm.corpus import database
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import CoveragePoint, Finding, Lease, Phase, RunState, RunTarget, Total, Worker
from counterfarm.engine.model.observation import Verdict
from counterfarm.engine.search.loop import BLOCK


def wait_out(farm, patience):
    farm.step()
    farm.change(RunTarget, unattended_since=RunTarget.unattended_since - patience)
    farm.step()


def test_leases_cover_the_seeds_once_and_end_between_blocks(farm):
    run = farm.start(seeds="7..50007")
    ranges = []
    while job := farm.searching():
        ranges.append(job.seeds)
        farm.commit(job, searched(job))
    assert [seed for seeds in ranges for seed in seeds] == list(range(7, 50007))
    assert all(seeds.stop % BLOCK == 0 for seeds in ranges[:-1])
    assert len(ranges[0]) < BLOCK < max(map(len, ranges))
    ended = farm.run(run)
    assert (ended.verdict, ended.seeds_done, ended.seeds_total) == (Verdict.NO_WITNESS, 50000, 50000)


def test_only_the_latest_claim_commits_and_only_once(farm):
    run = farm.start()
    frozen = farm.searching()
    assert farm.do(ownership.claim, frozen.token.lease, "another") is None
    farm.die(frozen)
    heir = farm.claim()
    assert heir.seeds == frozen.seeds
    assert farm.do(ownership.renew, frozen.token) is None
    assert not farm.commit(frozen, searched(frozen, bug("stale")))
    assert farm.commit(heir, searched(heir))
    assert not farm.commit(heir, searched(heir))
    assert farm.finish(run).seeds_done == 20
    assert farm.rows(select(Finding)) == []


def test_what_a_worker_did_not_reach_goes_back(farm):
    run = farm.start()
    job = farm.searching()
    farm.commit(job, searched(job, seeds=0))
    assert farm.claim().seeds == job.seeds
    assert farm.run(run).seeds_done == 0


def test_a_seed_that_kills_its_worker_is_isolated_and_recorded(farm):
    run = farm.start(seeds="0..1000")
    while job := farm.searching():
        farm.die(job) if 777 in job.seeds else farm.commit(job, searched(job))
    ended = farm.run(run)
    assert (ended.verdict, ended.seeds_done) == (Verdict.INCONCLUSIVE, 1000)
    assert ended.reason.endswith("given up: 777")
    assert farm.rows(select(Total.traces)) == [999]


def test_a_target_that_kills_every_worker_is_given_up(farm):
    run, deaths = farm.start(seeds="0..1000"), 0
    while job := farm.searching():
        farm.die(job)
        deaths += 1
    assert "keep killing their workers" in farm.run(run).reason and deaths < 20


def test_work_that_one_worker_cannot_do_goes_to_another(farm):
    farm.do(workers.register, "able")
    run = farm.start()
    farm.do(ownership.refuse, farm.claim().token, "Node is missing")
    (message,) = farm.do(messages_due, {WORKER, "able"})
    assert message.worker == "able"
    assert farm.finish(run).verdict is Verdict.NO_WITNESS


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda farm: farm.do(ownership.refuse, farm.claim().token, "Node is missing"), "Node is missing"),
        (lambda farm: farm.do(workers.sign_off, WORKER), "none is running"),
        (lambda farm: farm.change(Worker, version="0.0.1"), "the workers are 0.0.1"),
    ],
)
def test_a_run_that_no_worker_can_take_says_why(farm, trouble, reason):
    run = farm.start()
    trouble(farm)
    farm.step()
    assert farm.run(run).state is RunState.RUNNING
    wait_out(farm, phases.WORKER_WAIT)
    ended = farm.run(run)
    assert (ended.verdict, ended.targets[0].phase) == (Verdict.INCONCLUSIVE, Phase.FAILED)
    assert reason in ended.reason


def test_an_unclaimed_lease_is_published_again(farm):
    farm.start()
    farm.step()
    first = farm.do(messages_due, {WORKER})
    assert first and not farm.do(messages_due, {WORKER})
    farm.change(Lease, published_at=Lease.published_at - timedelta(hours=1))
    assert farm.do(messages_due, {WORKER}) == [first[0]._replace(repeat=True)]


@pytest.mark.parametrize(
    ("keys", "kinds"),
    [
        ({"seeds": "0..100000"}, {"search"}),
        ({"seeds": "0..100000", "notify": ["json://127.0.0.1/"]}, {"search", "votes"}),
        ({"seeds": "0..20"}, {"votes"}),
    ],
)
def test_a_follow_up_waits_for_an_idle_worker_unless_an_alert_needs_it(farm, keys, kinds):
    farm.start(votes=True, bisect=True, **keys)
    job = farm.searching()
    farm.commit(job, searched(job, bug("a")))
    farm.step()
    published = [message.lease for message in farm.do(messages_due, {WORKER})]
    assert set(farm.rows(select(Lease.kind).where(Lease.id.in_(published)))) == kinds


def test_a_worker_frozen_in_mid_commit_loses_its_locks_and_is_told_to_try_again(farm, farm_url, monkeypatch):
    monkeypatch.setattr(database, "LONGEST_IDLE_SECONDS", 1)
    farm.start()
    job = farm.searching()
    frozen = database.Database(farm_url, pooled=False)
    frozen.limit_idling()
    with pytest.raises(OperationalError), frozen.begin() as session:
        ownership.held(session, job.token)
        assert farm.commit(job, searched(job))  # It has to wait for the lock.


def shares_of_time(farm, promises):
    """The seconds of search that each target is handed, when all run at one speed."""
    seconds = Counter()
    for _ in range(40):
        job = farm.searching()
        seconds[job.target] += len(job.seeds) / 100
        farm.commit(job, searched(job))
        for spec, promise in promises.items():
            farm.change(
                RunTarget, RunTarget.spec == spec, seeds_per_second=100, worker_seconds=60, promise=promise
            )
    return {spec: spent / seconds.total() for spec, spent in seconds.items()}


def test_campaigns_share_time_equally_and_targets_by_their_yield(farm):
    farm.start("one", targets=["turso@1.0"], seeds="0..10000000")
    farm.start("two", targets=["turso@2.0", "turso@3.0"], seeds="0..10000000")
    shares = shares_of_time(farm, {"turso@1.0": 0, "turso@2.0": 50, "turso@3.0": 0})
    assert shares == pytest.approx({"turso@1.0": 0.5, "turso@2.0": 0.4, "turso@3.0": 0.1}, abs=0.08)


def test_a_budget_starts_with_the_first_search_and_ends_the_run(farm):
    run = farm.start(seeds=None, budget="1h")
    job = farm.searching()
    assert job.seconds_left == 3600
    farm.change(Lease, claimed_at=Lease.claimed_at - timedelta(hours=1))
    farm.change(RunTarget, deadline=func.now())
    farm.commit(job, searched(job))
    ended = farm.finish(run)
    assert (ended.verdict, ended.seeds_done, ended.seeds_total) == (Verdict.NO_WITNESS, BLOCK, BLOCK)


@pytest.mark.parametrize("ending", [stop_campaign, remove_campaign])
def test_a_stopped_run_keeps_what_its_workers_found(farm, ending):
    run = farm.start(seeds="0..100000")
    job = farm.searching()
    farm.do(ending, "nightly")
    assert farm.do(ownership.renew, job.token) is False
    farm.commit(job, searched(job, bug("a"), seeds=3))
    ended = farm.finish(run)
    assert (ended.verdict, ended.seeds_done) == (Verdict.WITNESSED, 3)


def test_guidance_and_coverage_merge_from_every_lease_and_warm_the_next_run(farm):
    run = farm.start(seeds="0..40")
    first, second = farm.searching(), farm.searching()
    farm.commit(first, searched(first, bug("a"), features={"x", "y"}))
    farm.commit(second, searched(second, bug("b"), features={"y", "z\0"}))
    farm.finish(run)
    assert farm.rows(select(Total.features)) == [3]

    farm.start(targets=["turso@1.0"])
    farm.work(farm.searching(), bug("a"))
    farm.work(farm.searching())  # The trace of "b", which passes, is shrunk again.
    snapshot = farm.searching().snapshot
    assert snapshot.yields["crud"].traces > 0
    assert {known.identity for known in snapshot.known_variants.values()} == {bug("a").fingerprint.identity}


def test_retention_rolls_up_leases_and_history_and_keeps_the_rest(farm):
    run = farm.start(seeds="0..40")
    for features in ("x", "y"):
        job = farm.searching()
        farm.commit(job, searched(job, bug("a"), features=features))
    farm.finish(run)
    farm.change(CoveragePoint, at=func.now())
    farm.do(delete_old_rows, farm.do(now))
    assert farm.rows(select(Lease)) and len(farm.rows(select(CoveragePoint))) == 2
    farm.do(delete_old_rows, farm.do(now) + timedelta(days=400))
    assert farm.rows(select(Lease)) == []
    assert farm.rows(select(CoveragePoint.features)) == [2]
    assert (farm.run(run).seeds_done, farm.finding("a").sightings) == (40, 2)
