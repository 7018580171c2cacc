from datetime import timedelta

from farm_rig import Receiver
from sqlalchemy import select
from stepped_farm import bug, searched

from counterfarm.coordinator.alerts.delivery import deliver
from counterfarm.coordinator.alerts.messages import Message
from counterfarm.coordinator.alerts.sending import CLAIM_TERM, LONGEST_BACKOFF, claim_batches, reasons_unsent
from counterfarm.coordinator.campaigns.control import stop_campaign
from counterfarm.coordinator.leases.jobs import FollowUpResult
from counterfarm.coordinator.scheduling.retention import delete_old_rows
from counterfarm.corpus import triage
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Alert, Farm, FindingState
from counterfarm.engine.model.bundle import Vote
from counterfarm.engine.model.observation import Verdict

HOOK, OTHER = "json://127.0.0.1/hook", "json://127.0.0.1/other"
SECOND = timedelta(seconds=1)


def texts(batches):
    return [batch.message.body for batch in batches]


def test_a_message_waits_for_the_votes_and_holds_all_that_a_reader_needs(farm):
    farm.start(notify=[HOOK], votes=True, bisect=True)
    job = farm.searching()
    farm.commit(job, searched(job, bug("Division is real")))
    name = farm.finding("Division is real").id
    assert farm.send(10 * SECOND) == []
    job = farm.claim()
    [key] = job.witnesses
    votes, versions = [Vote("postgres 18", "reference")], [("0.9", Verdict.NO_WITNESS, "")]
    farm.commit(job, FollowUpResult({key: votes}, {key: versions}))
    (text,) = texts(farm.send(SECOND))
    witness = bug("Division is real").steps[-1].text
    for part in (
        *(
            f"New finding {name} in turso: Division is real",
            "Expected, from sqlite",
            "Actual, from turso 1.0",
        ),
        *(witness, "Previous version: 0.9 passes", "postgres 18: agrees with the reference"),
        *(f"counterfarm replay {bug('Division is real').id}", f"https://farm.example/findings/{name}"),
    ):
        assert part in text


def test_each_change_is_told_once_to_those_who_chose_its_kind(farm):
    notify = [HOOK, {"url": OTHER, "kinds": ["regressed"]}]
    told = []
    for night in (("1.0", "a"), ("1.0", "a"), ("1.1",), ("1.1",), ("1.2", "a"), ("1.2", "a")):
        farm.night(*night, notify=notify)
        told.append([(batch.destination, batch.message.body.split()[0]) for batch in farm.send()])
    assert told == [
        [(HOOK, "New")],
        [],
        [(HOOK, "Fixed")],
        [],
        [(HOOK, "Regression"), (OTHER, "Regression")],
        [],
    ]


def test_a_campaign_hears_of_a_bug_that_another_met_first(farm):
    farm.night("1.0", "a", name="quiet")
    farm.night("1.0", "a", name="loud", notify=[HOOK], found=False)
    assert len(farm.send()) == 1
    farm.night("1.1", name="quiet")
    assert texts(farm.send())[0].startswith("Fixed")


def test_a_burst_is_one_digest_that_names_every_id(farm):
    names = [f"bug {number}" for number in range(12)]
    farm.night("1.0", *names, notify=[HOOK])
    (text,) = texts(farm.send())
    assert all(farm.finding(name).id in text for name in names)


def test_a_digest_names_the_version_of_each_fix_and_regression(farm):
    farm.night("1.0", *"abcde", notify=[HOOK])
    farm.send()
    farm.night("1.0", *"abcde", ("e", "one"), ("e", "two"), notify=[HOOK])
    farm.night("1.1", "e", ("e", "one"), ("e", "two"), notify=[HOOK])
    [batch] = farm.send()
    assert batch.message.title.endswith(": 4 fixed, new variants")
    assert batch.message.body.count("turso@1.1") == 4
    farm.night("1.2", *"abcde", ("e", "one"), ("e", "two"), notify=[HOOK])
    assert texts(farm.send())[0].count("1.2") == 4


def test_new_variants_are_in_the_digest_unless_their_finding_is_decided(farm):
    farm.night("1.0", "a", "b", notify=[HOOK])
    farm.send()
    farm.do(triage.mark, farm.finding("b").id, FindingState.ACCEPTED, reason="reported")
    farm.night("1.0", "a", "b", ("a", "new"), ("b", "new"), notify=[HOOK])
    (text,) = texts(farm.send())
    assert "New variants" in text and farm.finding("a").id in text and farm.finding("b").id not in text


def test_the_cap_keeps_its_last_message_for_the_end_of_the_run(farm):
    run = farm.start(seeds="0..60", notify=[HOOK], daily_cap=2)
    sent = []
    for name in "abc":
        job = farm.searching()
        farm.commit(job, searched(job, bug(name)))
        sent.append(len(farm.send()))
    assert sent == [1, 0, 0]
    farm.finish(run)
    (text,) = texts(farm.send())
    assert farm.finding("b").id in text and farm.finding("c").id in text
    farm.night("1.0", *"abcd", notify=[HOOK], daily_cap=2)
    assert farm.send() == []
    assert farm.finding("d").id in texts(farm.send(timedelta(hours=25)))[0]


def test_the_command_says_why_alerts_are_unsent(farm, cli, configure, farm_url):
    farm.night("1.0", "a", notify=[HOOK], daily_cap=1)
    assert farm.do(reasons_unsent, farm.do(now)) == []
    farm.send(error="down")
    [reason] = farm.do(reasons_unsent, farm.do(now))
    assert reason.endswith("to be tried again after: down")
    farm.send(timedelta(minutes=2))
    farm.night("1.0", "a", "b", notify=[HOOK], daily_cap=1)
    configure(database_url=farm_url)
    said = cli("campaign", "alerts", status=0).stdout
    assert "1 unsent" in said and "daily_cap" in said and "/hook" not in said
    farm.night("1.0", "a", "b", notify=[HOOK], daily_cap=2)
    assert farm.do(reasons_unsent, farm.do(now)) == [] and farm.send()


def test_the_switch_holds_news_but_not_the_heartbeat(farm):
    farm.change(Farm, alerts_paused=True)
    farm.night("1.0", "a", notify=[HOOK], heartbeat="http://127.0.0.1/beat")
    assert [batch.message for batch in farm.send()] == [None]
    farm.change(Farm, alerts_paused=False)
    assert len(texts(farm.send())) == 1


def test_a_failed_alert_backs_off_and_is_never_given_up(farm):
    farm.night("1.0", "a", notify=[HOOK])
    later = timedelta(minutes=1)
    for _ in range(8):
        assert farm.send(later, error="down")
        assert not farm.send(later + SECOND / 2)
        later += LONGEST_BACKOFF
    farm.do(delete_old_rows, farm.do(now) + timedelta(days=400))
    assert farm.send(later) and not farm.send(timedelta(days=9))


def test_a_message_in_mid_send_is_left_alone_until_its_sender_must_be_dead(farm):
    farm.night("1.0", "a", notify=[HOOK])
    time = farm.do(now) + timedelta(minutes=1)
    assert farm.do(claim_batches, time)
    assert not farm.do(claim_batches, time + CLAIM_TERM - SECOND)
    assert farm.do(claim_batches, time + CLAIM_TERM + SECOND)


def test_a_run_that_proved_nothing_is_news(farm):
    run = farm.start(notify=[HOOK])
    job = farm.searching()
    result = searched(job)
    result.tallies["crud"].faults = 20
    farm.commit(job, result)
    farm.finish(run)
    (text,) = texts(farm.send())
    assert "Inconclusive run" in text and "20 traces could not be judged" in text and f"/runs/{run}" in text


def test_a_lost_run_names_the_finding_that_still_fails(farm):
    farm.night("1.0", "a", "gone")
    run = farm.start(targets=["turso@1.1"], notify=[{"url": HOOK, "kinds": ["inconclusive"]}])
    farm.work(farm.searching(), bug("a"))
    farm.do(stop_campaign, "nightly")
    farm.finish(run)
    (text,) = texts(farm.send())
    assert f"{farm.finding('a').id}  a" in text and farm.finding("gone").id not in text


def test_a_variable_is_stored_by_name_and_read_when_sending(farm, monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("TEAM_HOOK", receiver.url)
        farm.night("1.0", "a", notify=["${TEAM_HOOK}"])
        (destination,) = farm.rows(select(Alert.destination))
        assert destination == "${TEAM_HOOK}"
        assert deliver(destination, Message("title", "body")).problem == "" and receiver.text == "body"
        receiver.down = True
        error = deliver(destination, Message("title", "body")).error
        assert error and receiver.address not in error
    monkeypatch.delenv("TEAM_HOOK")
    assert "${TEAM_HOOK} is not set" in deliver(destination, None).error
