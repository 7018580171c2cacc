"""An alert fits one part of each chat service, with its links whole and its witness whole or absent."""

from types import SimpleNamespace

import apprise
import pytest
from msgspec.structs import replace
from script_witnesses import division

from counterfarm.coordinator.alerts import messages
from counterfarm.coordinator.alerts.messages import compose, in_one_part
from counterfarm.corpus.plan import AlertKind
from counterfarm.corpus.tables import Alert
from counterfarm.engine.compare.severity import Severity

FARM = "https://my-farm.example"
# These are only parsed: `parts` takes the place of each service's own sending.
SERVICES = {
    "discord": f"discord://{'1' * 24}/{'a' * 64}",
    "rocket": "rocket://user:password@localhost/#general",
    "google": "gchat://workspace/key/token",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/1",
}


@pytest.fixture
def message(configure, monkeypatch):
    """Return a function that words alerts of new findings, whose witness has the given settings."""
    configure(public_url=FARM)

    def finding(_, name):
        blank = {
            "versions": [],
            "votes": [],
            "failing_version": "",
            "severity": Severity.DATA,
            "witness_id": name,
        }
        return SimpleNamespace(
            id=name, engine="turso", title="a *b* [c](https://evil.example) is wrong", **blank
        )

    def word(count, setup=()):
        monkeypatch.setattr(messages, "find", finding)
        monkeypatch.setattr(messages, "origin_of", lambda *_: None)
        monkeypatch.setattr(messages, "witness_bundle", lambda *_: replace(division(), setup=setup))
        alerts = [
            Alert(kind=AlertKind.NEW, campaign="nightly", finding_id=f"{at:012x}", note="")
            for at in range(count)
        ]
        return compose(None, alerts)

    return word


def parts(message, name):
    service, sent = apprise.Apprise.instantiate(SERVICES[name]), []
    service.overflow_mode = apprise.OverflowMode.SPLIT
    service.send = lambda body, **_: sent.append(body) or True
    assert apprise.Apprise(service).notify(**in_one_part(message, service))
    return sent


@pytest.mark.parametrize("name", SERVICES)
@pytest.mark.parametrize("count", [1, 3, 500])
def test_a_message_is_one_part_with_a_link_that_is_not_escaped(message, name, count):
    [body] = parts(message(count), name)
    assert f"{FARM}/findings/{0:012x}" in body
    assert "https://evil" not in body
    if name == "rocket":
        assert r"a \*b\* \[c\]" in body


def test_a_long_digest_says_how_many_findings_it_leaves_out(message):
    body = message(500).body
    assert len(body) < 2000
    assert f"and {500 - body.count('/findings/')} more" in body and body.endswith(f"{FARM}/")


def test_a_witness_has_its_settings_and_is_whole_or_absent(message):
    last = division().steps[-1].target_statement.strip()
    assert f"  PRAGMA foreign_keys = ON\n  {last}" in message(1, ("PRAGMA foreign_keys = ON",)).body
    long = message(1, ("PRAGMA foreign_keys = ON",) * 100)
    assert "101 lines do not fit" in long.body and last not in long.body
    [roomy] = parts(long, "google")
    assert roomy.count("PRAGMA") == 100
