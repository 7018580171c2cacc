"""Findings become issues of a stand-in for GitHub, each at most once."""

import re
import threading
from datetime import timedelta

import pytest
from github_stand_in import TOKEN, answer_when, github_stand_in, lose_answer, refuse, time_out
from markdown_it import MarkdownIt
from receivers import http_receiver, status
from sqlalchemy import select
from stepped_farm import bug

from counterfarm.coordinator.alerts import delivery
from counterfarm.coordinator.alerts.delivery import deliver
from counterfarm.coordinator.alerts.sending import claim_batches, record_outcome
from counterfarm.coordinator.trackers.issues import issue_status, request_issue
from counterfarm.corpus import triage
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Alert, Event, Farm, FindingState
from counterfarm.engine.errors import InputError


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    with github_stand_in() as stand_in:
        yield stand_in


def keys(github, **more):
    return {"repository": github.repository, "api": github.api, "token": "${TRACKER_TOKEN}", **more}


def send(farm, minutes=1, *, die=False):
    """Do all that the sender would do so many minutes from now. With `die`, it ends before its commit."""
    time = farm.do(now) + timedelta(minutes=minutes)
    while batches := farm.do(claim_batches, time):
        for batch in batches:
            outcome = deliver(batch.destination, batch.message, batch.reached)
            if die:
                return
            farm.do(record_outcome, batch, outcome, time)


def press(farm, name):
    return farm.do(request_issue, farm.finding(name).id, author="ann")


def standing(farm, name):
    return farm.do(issue_status, farm.finding(name).id)


def unsent(farm):
    return farm.rows(select(Alert).where(Alert.sent_at.is_(None)))


def test_a_press_files_one_issue_that_hears_of_the_fix_and_the_return(farm, github):
    place = keys(github, labels=["bug"])
    farm.night("1.0", "a", "b", github=place)
    send(farm)
    assert github.requests == []
    assert press(farm, "a").state == press(farm, "a").state == "waiting"
    send(farm)
    assert press(farm, "a").state == "filed"
    [issue] = github.issues
    assert (issue["title"], issue["labels"]) == ("turso 1.0: a", ["bug"]) and "7 / 2" in issue["body"]
    assert farm.finding("a").link == f"{github.origin}/acme/engine/issues/1"
    assert farm.rows(select(Event.author).where(Event.note.startswith("filed as"))) == ["ann"]

    farm.night("1.1", github=place)
    farm.night("1.2", "a", "b", github=place)
    github.next_post = [lose_answer]
    send(farm)
    assert "may have the post already" in standing(farm, "a").error
    send(farm, 3)
    fixed, back = github.comments(1)
    assert (
        "**is fixed**: all its witnesses pass on turso@<!---->1.1" in fixed and "--target turso@1.1" in fixed
    )
    assert "**is back**" in back and (len(github.issues), unsent(farm)) == (1, [])


@pytest.mark.parametrize(
    ("setting", "filed"),
    [
        ({"automatic": "all", "severities": ["wrong_result"]}, 1),
        ({"automatic": "all", "severities": ["data", "crash"]}, 0),
        ({"automatic": "introduced"}, 0),
    ],
)
def test_a_setting_files_what_it_names(farm, github, setting, filed):
    farm.night("1.0", "a", github=keys(github, **setting))
    send(farm)
    assert (len(github.issues), unsent(farm)) == (filed, [])


def test_of_a_second_nights_findings_only_the_introduced_one_is_filed_through_a_restart(farm, github):
    place = keys(github, automatic="introduced")
    farm.night("1.0", "old", found=False, github=place)
    farm.night("1.1", "old", "fresh", github=place)
    send(farm, die=True)
    send(farm, 3)
    [issue] = github.issues
    assert issue["title"] == "turso 1.1: fresh" and "Introduced since 1.0" in issue["body"]
    assert (standing(farm, "fresh").state, unsent(farm)) == ("filed", [])


@pytest.mark.parametrize("fault", ["restart", lose_answer, time_out, "silence"])
def test_an_issue_whose_answer_was_lost_is_found_again(farm, github, monkeypatch, fault):
    farm.night("1.0", "a", github=keys(github, automatic="all"))
    released = threading.Event()
    github.next_post = {"restart": [], "silence": [answer_when(released)]}.get(fault, [fault])
    with monkeypatch.context() as patch:
        if fault == "silence":
            patch.setattr(delivery, "GITHUB_SECONDS", 2)
        send(farm, die=fault == "restart")
    released.set()
    assert farm.finding("a").link == "" and farm.send(timedelta(seconds=100)) == []
    for each in github.issues:
        each["state"] = "closed"
    for number in range(250):
        github.add_issue(f"other {number}")
    send(farm, 3)
    [issue] = [each for each in github.issues if each["body"]]
    assert farm.finding("a").link.endswith(f"/issues/{issue['number']}") and unsent(farm) == []


def test_two_campaigns_and_a_press_file_one_issue(farm, github):
    with github_stand_in() as other:
        farm.night("1.0", "a", name="one", github=keys(github, automatic="all"))
        farm.night("1.0", "a", name="two", github=keys(github, automatic="all", repository="ACME/Engine"))
        farm.night("1.0", "a", name="three", github=keys(other, automatic="all"))
        press(farm, "a")
        github.next_post, other.next_post = [lose_answer], [lose_answer]
        send(farm)
        send(farm, 3)
        assert (len(github.issues + other.issues), unsent(farm)) == (1, [])


def test_a_merge_shares_the_issue_even_before_it_is_known_and_a_split_gives_it_back(farm, github):
    farm.night("1.0", "a", "b", github=keys(github))
    a, b = farm.finding("a").id, farm.finding("b").id
    press(farm, "a")
    send(farm, die=True)
    farm.do(triage.merge, b, [a])
    press(farm, "b")
    send(farm, 3)
    assert len(github.issues) == 1 and standing(farm, "b").state == "filed"
    farm.do(triage.split, b, [a])
    assert (standing(farm, "a").state, standing(farm, "b").state) == ("filed", "unfiled")


def test_what_is_split_off_is_filed_only_on_a_press(farm, github):
    farm.night("1.0", "a", ("a", "other"), name="one", github=keys(github, automatic="all"))
    send(farm)
    part = farm.do(triage.split, farm.finding("a").id, [bug("a", "other").fingerprint.variant])
    with github_stand_in() as other:
        farm.night("1.0", "a", ("a", "other"), name="two", github=keys(other, automatic="all"))
        send(farm)
        assert (len(github.issues), other.issues) == (1, [])
    farm.do(request_issue, part.id)
    send(farm)
    assert f"]({farm.finding('a').link})" in github.issues[1]["body"]


def test_what_a_person_has_linked_or_decided_is_left_alone(farm, github):
    place = keys(github, automatic="all")
    farm.night("1.0", "linked", "rejected", "accepted", github=place)
    theirs = f"{github.origin}/acme/engine/issues/{github.add_issue('theirs')['number']}"
    farm.do(triage.mark, farm.finding("linked").id, FindingState.OPEN, link=theirs)
    for state in (FindingState.REJECTED, FindingState.ACCEPTED):
        farm.do(triage.mark, farm.finding(state.value).id, state, reason="known")
    for name, cause in (("linked", "has a link already"), ("rejected", "is rejected")):
        with pytest.raises(InputError, match=cause):
            press(farm, name)
    farm.night("1.1", github=place)
    send(farm)
    assert (github.requests, unsent(farm)) == ([], [])


def test_a_removed_link_comes_back_unless_its_issue_was_deleted(farm, github):
    farm.night("1.0", "a", github=keys(github, automatic="all"))
    send(farm)
    github.issues[0]["body"] = "Rewritten by a maintainer"
    for deleted, number in ((set(), 1), ({1}, 2)):
        github.deleted = deleted
        farm.do(triage.mark, farm.finding("a").id, FindingState.OPEN, link="")
        press(farm, "a")
        send(farm)
        assert len(github.issues) == number and farm.finding("a").link.endswith(f"/{number}")


@pytest.mark.parametrize(
    ("trouble", "words", "minutes"),
    [
        ({"token": "another"}, "does not accept the token", 1),
        ({"repository": "acme/hidden"}, "does not exist, or the token may not see it", 1),
        ({"has_issues": False}, "issues switched off", 1),
        ({"remaining": 0, "reset_in": 1800}, "rate limit", 30),
        ({"next_post": [refuse(403, "You have exceeded a secondary rate limit.")]}, "rate limit", 1),
        ({"next_post": [refuse(429, "Slow down", retry_after=600)]}, "rate limit", 10),
        ({"next_post": [refuse(403, f"Resource not accessible by {TOKEN}")]}, "by ${TRACKER_TOKEN}", 1),
    ],
)
def test_a_refusal_is_told_in_words_and_holds_the_repository_until_its_time(
    farm, github, trouble, words, minutes
):
    farm.night("1.0", "a", "b", github=keys(github))
    press(farm, "a")
    before = {name: getattr(github, name) for name in trouble}
    vars(github).update(trouble)
    send(farm, 0)
    vars(github).update(before)
    assert words in press(farm, "b").error and words in standing(farm, "a").error
    farm.do(triage.mark, farm.finding("b").id, FindingState.REJECTED, reason="no bug")
    assert farm.send(timedelta(minutes=minutes, seconds=-40)) == []
    send(farm, minutes + 0.1)
    assert ([each["title"] for each in github.issues], unsent(farm)) == (["turso 1.0: a"], [])


def test_what_can_never_be_posted_is_given_up_and_holds_up_nothing(farm, github):
    farm.night("1.0", "a", github=keys(github))
    github.next_post = [refuse(422, "Validation Failed")]
    press(farm, "a")
    send(farm)
    assert standing(farm, "a").state == "failed" and "Validation Failed" in standing(farm, "a").error
    press(farm, "a")
    send(farm)
    github.deleted = {1}
    farm.night("1.1", github=keys(github))
    send(farm)
    assert "the issue was deleted" in standing(farm, "a").error and unsent(farm) == []


def test_a_renamed_repository_is_followed_but_no_other_host_is(farm, github):
    farm.night("1.0", "a", "b", github=keys(github))
    github.rename("acme/motor")
    press(farm, "a")
    send(farm)
    assert farm.finding("a").link == f"{github.origin}/acme/motor/issues/1"
    with http_receiver(status(200)) as elsewhere:
        github.next_post = [refuse(307, "Moved", location=f"http://{elsewhere.address}/")]
        press(farm, "b")
        send(farm)
    assert elsewhere.got == [] and "another host" in standing(farm, "b").error
    farm.night("1.1", github=keys(github))
    send(farm)
    assert len(github.comments(1)) == 1


def test_a_pause_holds_all_but_a_press_and_a_changed_file_stops_the_rest(farm, github):
    farm.night("1.0", "a", "b", github=keys(github, automatic="all"))
    farm.change(Farm, alerts_paused=True)
    assert standing(farm, "a").state == "unfiled"
    press(farm, "a")
    send(farm)
    farm.add()
    farm.change(Farm, alerts_paused=False)
    send(farm)
    assert (len(github.issues), unsent(farm)) == (1, [])
    with pytest.raises(InputError, match="Add github: to its file"):
        press(farm, "b")


def test_a_findings_text_mentions_nobody_and_opens_no_block(farm, github):
    title = "@octocat ``` #1 <h1> " + "long " * 20_000
    farm.night("1.0", title, github=keys(github))
    farm.do(triage.mark, farm.finding(title).id, FindingState.ACCEPTED, reason="```\n@octocat\n# x")
    press(farm, title)
    send(farm)
    [issue] = github.issues
    page = MarkdownIt().render(issue["body"])
    prose = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert "octocat" in prose and "@octocat" not in prose + issue["title"] and "<h1>" not in page
    assert "<h3>Expected</h3>" in prose
