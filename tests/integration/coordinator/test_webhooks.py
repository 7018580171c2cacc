"""A signed webhook, checked as its receivers would: by the published schema, the library and the guide."""

import base64
import json
import re
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest
from github_stand_in import TOKEN, github_stand_in
from receivers import hang_up, http_receiver, status
from sqlalchemy import select
from standardwebhooks import Webhook, WebhookVerificationError
from stepped_farm import bug

from counterfarm.coordinator.alerts.delivery import deliver
from counterfarm.coordinator.alerts.destination_check import try_destinations
from counterfarm.coordinator.alerts.sending import claim_batches, record_outcome
from counterfarm.corpus.database import now
from counterfarm.corpus.plan import MESSAGE_KINDS
from counterfarm.corpus.tables import Alert

DOCS = Path(__file__).parents[3] / "docs"
SCHEMA = json.loads((DOCS / "reference" / "webhook.schema.json").read_text(encoding="utf-8"))
SECRET, OLD_SECRET, WRONG_SECRET = (
    f"whsec_{base64.b64encode(it * 32).decode()}" for it in (b"a", b"b", b"c")
)


def from_guide(language):
    guide = (DOCS / "guides" / "trackers.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", guide, re.DOTALL)[1]


@pytest.fixture
def hook(monkeypatch):
    """A receiver that gives its `answers` in turn, and then 200."""

    def behaviour(request):
        server.signed.append((request.body.encode(), dict(request.headers)))
        (server.answers.pop(0) if server.answers else status(200))(request)

    with http_receiver(behaviour) as server:
        monkeypatch.setenv("HOOK", f"http://{server.address}/events")
        monkeypatch.setenv("HOOK_SECRET", f"{SECRET} {OLD_SECRET}\n")
        server.signed, server.answers, server.entry = [], [], {"url": "${HOOK}", "secret": "${HOOK_SECRET}"}
        yield server


def send(farm, seconds=60):
    time = farm.do(now) + timedelta(seconds=seconds)
    while batches := farm.do(claim_batches, time):
        for batch in batches:
            farm.do(record_outcome, batch, deliver(batch.destination, batch.message, batch.reached), time)


def events(hook):
    verified = [Webhook(SECRET).verify(*request) for request in hook.signed]
    for event in verified:
        jsonschema.validate(event, SCHEMA)
    return verified


def test_each_alert_is_one_signed_event_whatever_the_cap(farm, hook):
    for night in (("1.0", "é"), ("1.0", "é", ("é", "new")), ("1.1",)):
        farm.night(*night, notify=[hook.entry], daily_cap=1)
    send(farm)
    new, variants, fixed = events(hook)
    assert [each["type"] for each in (new, variants, fixed)] == ["new", "variants", "fixed"]
    name, finding = farm.finding("é").id, new["data"]["finding"]
    assert {
        **{"id": name, "title": "é", "severity": "wrong_result", "engine": "turso", "version": "1.0"},
        **{"url": f"https://farm.example/findings/{name}", "replay": f"counterfarm replay {bug('é').id}"},
    }.items() <= finding.items()
    assert "7 / 2" in finding["witness"]["steps"][-1] and finding["witness"]["actual"] == "(3.5)"
    assert [each["id"] for each in variants["data"]["mentioned"]] == [name]
    assert fixed["data"]["finding"]["replay"].endswith("--target turso@1.1")
    assert len({each["id"] for each in (new, variants, fixed)}) == 3

    body, headers = hook.signed[0]
    assert Webhook(OLD_SECRET).verify(body, headers)["id"] == headers["webhook-id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(WRONG_SECRET).verify(body, headers)
    exec(from_guide("python"), guide := {})
    assert guide["is_authentic"](body, headers, SECRET)
    assert not guide["is_authentic"](body + b" ", headers, SECRET)


def test_every_kind_fits_the_schema_and_so_does_the_guides_example(farm, hook):
    farm.add(notify=[hook.entry])
    rows = [Alert(destination="${HOOK}", kind=kind, subject="", campaign="nightly") for kind in MESSAGE_KINDS]
    farm.do(lambda session: session.add_all(rows))
    sent = [json.loads(batch.message.body) for _ in rows for batch in farm.send()]
    assert [each["type"] for each in sent] == list(MESSAGE_KINDS)
    for event in (*sent, json.loads(from_guide("json"))):
        jsonschema.validate(event, SCHEMA)


def test_an_event_is_sent_with_one_id_until_it_is_accepted(farm, hook):
    def busy(request):
        request.wfile.write(b"HTTP/1.0 429 Busy\r\nRetry-After: 600\r\n\r\n")

    farm.night("1.0", "a", notify=[hook.entry])
    hook.answers = [hang_up, status(302), busy]
    for seconds, attempts in ((60, 1), (120, 2), (180, 3), (600, 3), (800, 4), (2000, 4)):
        send(farm, seconds)
        assert len(hook.signed) == attempts
    assert len({each["id"] for each in events(hook)}) == 1


def test_an_event_that_is_always_refused_holds_up_no_other(farm, hook):
    farm.night("1.0", "a", "b", notify=[hook.entry])
    hook.answers = [status(400), status(200), status(400)]
    send(farm)
    send(farm, 120)
    first, second, third = (each["id"] for each in events(hook))
    assert first == third != second
    assert farm.rows(select(Alert.error).where(Alert.sent_at.is_(None))) == [
        "the receiver answered with status 400"
    ]


def test_a_test_message_is_an_event_and_files_no_issue(farm, farm_url, hook, configure, monkeypatch):
    configure(database_url=farm_url, broker_url="redis://127.0.0.1/")
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    with github_stand_in() as github:
        place = {"repository": github.repository, "api": github.api, "token": "${TRACKER_TOKEN}"}
        farm.add(notify=[hook.entry], github=place)
        assert try_destinations("nightly") == [("${HOOK}", ""), ("GitHub acme/engine", "")]
        github.has_issues = False
        farm.add(github=place)
        assert "issues switched off" in try_destinations("nightly")[0][1]
    assert ([each["type"] for each in events(hook)], github.issues) == (["test"], [])
