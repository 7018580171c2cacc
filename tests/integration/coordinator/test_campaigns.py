from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import event, select

from counterfarm.coordinator.broker import Broker
from counterfarm.coordinator.campaigns.control import start_campaign
from counterfarm.coordinator.scheduling.due_runs import start_due_runs
from counterfarm.coordinator.service import Coordinator
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Alert, Campaign, Farm, Guidance, Run
from counterfarm.engine.errors import InputError


def test_two_coordinators_start_one_run(farm):
    due = farm.add(schedule="@daily").next_run_at
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: farm.do(start_due_runs, due), range(4)))
    assert [run.scheduled_for for run in farm.rows(select(Run))] == [due]
    assert farm.rows(select(Campaign.next_run_at)) == [due + timedelta(days=1)]


def test_after_downtime_one_run_is_made_up_on_new_seeds(farm):
    due = farm.add(schedule="@daily", notify=["json://127.0.0.1/"]).next_run_at
    for time in (due, due + timedelta(days=5, hours=3), due + timedelta(days=5, hours=4)):
        farm.do(start_due_runs, time)
        farm.finish(max(farm.rows(select(Run.id))))
    assert [farm.run(run).targets[0].first_seed for run in farm.rows(select(Run.id).order_by(Run.id))] == [
        0,
        20,
    ]
    (alert,) = farm.rows(select(Alert))
    assert alert.kind == "missed" and "the farm was down" in alert.note


def test_runs_of_a_campaign_never_overlap(farm):
    first = farm.start(schedule="@daily")
    (due,) = farm.rows(select(Campaign.next_run_at))
    with pytest.raises(InputError, match="already running"):
        farm.do(start_campaign, "nightly")
    farm.do(start_due_runs, due)
    assert farm.rows(select(Run.id)) == [first]
    farm.finish(first)
    farm.do(start_due_runs, due)
    assert len(farm.rows(select(Run.id))) == 2


def test_a_changed_file_updates_the_campaign_but_not_its_run(farm):
    run = farm.start(schedule="@daily")
    assert farm.add(seeds="0..40").next_run_at is None
    assert farm.finish(run).seeds_done == 20


def test_a_known_finding_that_a_campaign_intends_is_neither_a_failure_nor_a_fix(farm):
    intended = [{"name": "ours", "reason": "Meant", "message": "^$"}]  # Any wrong answer that is no error.
    assert farm.night("1.0", "a").verdict == "witnessed"
    assert farm.night("1.1", "a", found=False, differences=intended).verdict == "no_witness"
    assert farm.finding("a").state == "open"
    assert farm.rows(select(Guidance))
    farm.start()
    assert farm.rows(select(Guidance)) == []  # It would steer around what is no longer intended.


def test_an_idle_round_only_reports_in_and_a_due_run_still_starts(farm, redis_url):
    farm.add(schedule="@daily")
    coordinator, statements = Coordinator(farm.database, Broker(redis_url)), []
    coordinator.round()  # The first also deletes old rows.

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(farm.database.engine, "before_cursor_execute", note)
    coordinator.round()
    event.remove(farm.database.engine, "before_cursor_execute", note)
    assert len(statements) == 2  # The lock, and the report.
    assert farm.rows(select(Farm.broker_seen_at == Farm.coordinator_seen_at)) == [True]

    farm.change(Campaign, next_run_at=farm.do(now))
    coordinator.round()
    assert farm.rows(select(Run.state)) == ["running"]
