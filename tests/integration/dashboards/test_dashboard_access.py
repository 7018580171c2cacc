"""Who may read and write: the Host check, CSRF tokens, the token and the read-only setting."""

import re
import socket
from datetime import UTC, datetime

import pytest
from dashboard_helpers import submit
from script_witnesses import division
from sqlalchemy import update

from counterfarm.corpus.tables.sign_ins import SignIn
from counterfarm.dashboards.access import OPEN_ENDPOINTS, Access, actor
from counterfarm.dashboards.app import create_app
from counterfarm.dashboards.sign_ins import LIFETIME
from counterfarm.toolbox.servers import free_port

TOKEN = "a long token, with ü"
ASCII_TOKEN = "0123456789=abcdef=="
BEARER = {"Authorization": f"Bearer {ASCII_TOKEN}"}
CAMPAIGN = {"campaign": "nightly", "targets": ["sqlite@3.41.0.0"], "budget": "1m"}


def every_route(client):
    for rule in client.application.url_map.iter_rules():
        if rule.endpoint not in OPEN_ENDPOINTS:
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield method, re.sub(r"<[^>]+>", "1", rule.rule)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1:9", 200),
        ("[::1]:8080", 200),
        ("farm.test", 200),
        ("other.test", 400),
        ("localhost.other.test", 400),
        ("127.0.0.1.other.test", 400),
        ("[broken", 400),
    ],
)
def test_on_loopback_it_answers_only_to_its_own_names(visit, host, status):
    client = visit(public_url="https://farm.test")
    for path in ("/", "/metrics", "/api/v1/findings"):
        assert client.get(path, environ_overrides={"HTTP_HOST": host}).status_code == status


def test_a_form_needs_the_csrf_token_of_its_own_visitor(visit, file):
    page = f"/findings/{file(division())}"
    ours, theirs = visit(), visit()
    borrowed = re.search(r'name="csrf" value="([^"]+)"', theirs.get(page).text)[1]
    ours.get(page)
    for given in ({}, {"csrf": ""}, {"csrf": "é"}, {"csrf": borrowed}):
        assert ours.post(f"{page}/mark", data={"state": "fixed", **given}).status_code == 403
    assert ours.get(f"/api/v1{page}").json["state"] == "open"
    assert submit(ours, page, f"{page}/mark", state="fixed").status_code == 303
    assert ours.get(f"/api/v1{page}").json["state"] == "fixed"


def test_no_route_takes_a_write_that_another_site_could_send(client):
    writes = [(method, path) for method, path in every_route(client) if method != "GET"]
    assert len(writes) > 10
    for method, path in writes:
        assert client.open(path, method=method, data="{}", content_type="text/plain").status_code in (
            403,
            415,
        )
        foreign = client.open(path, method=method, json={}, headers={"Origin": "http://other.test"})
        assert foreign.status_code == 403, path


def test_a_token_guards_every_route_but_the_probes(visit):
    client = visit(host="0.0.0.0", token=ASCII_TOKEN)
    for method, path in every_route(client):
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer a=b"}):
            assert client.open(path, method=method, headers=headers).status_code == 401, path
    assert client.get("/healthz").status_code == 200
    assert client.get("/metrics", headers=BEARER).status_code == 200
    assert client.post("/api/v1/campaigns", json=CAMPAIGN, headers=BEARER).status_code == 201


def test_signing_in_leads_back_to_the_page_that_was_asked_for(visit):
    client = visit(host="0.0.0.0", token=TOKEN)
    assert 'name="next" value="/findings?state=open"' in client.get("/findings?state=open").text
    assert submit(client, "/sign-in", "/sign-in", token="wrong").status_code == 403
    signed = submit(client, "/sign-in", "/sign-in", token=TOKEN, next="/findings?state=open")
    assert signed.location == "/findings?state=open"
    assert client.get("/findings").status_code == 200
    submit(client, "/", "/sign-out")
    assert client.get("/findings").status_code == 401


def test_signing_out_ends_every_copy_of_the_cookie_and_no_other_sign_in(visit, database):
    ours, colleague = visit(token=TOKEN), visit(token=TOKEN)
    for client in (ours, colleague):
        submit(client, "/sign-in", "/sign-in", token=TOKEN)
    restarted = create_app(database, Access(token=TOKEN)).test_client()
    restarted.set_cookie("counterfarm-8080", ours.get_cookie("counterfarm-8080").value)
    assert restarted.get("/api/v1/findings").status_code == 200

    submit(ours, "/", "/sign-out")
    assert restarted.get("/api/v1/findings").status_code == 401
    assert restarted.post("/api/v1/campaigns", json=CAMPAIGN).status_code == 401
    assert colleague.get("/api/v1/findings").status_code == 200
    with database.begin() as session:
        session.execute(update(SignIn).values(created_at=datetime.now(UTC) - LIFETIME * 1.01))
    assert colleague.get("/api/v1/findings").status_code == 401


def test_the_actor_is_named_at_sign_in_or_in_a_header(visit):
    def actor_of(client, **headers):
        with client:
            assert client.get("/api/v1/runs", headers=headers).status_code == 200
            return actor()

    person, program = visit(token=ASCII_TOKEN), visit(token=ASCII_TOKEN)
    assert submit(person, "/sign-in", "/sign-in", token=ASCII_TOKEN, name="x" * 81).status_code == 400
    submit(person, "/sign-in", "/sign-in", token=ASCII_TOKEN, name="  Zoë  Li ")
    assert actor_of(person) == "Zoë Li"
    assert actor_of(program, **BEARER) == "dashboard"
    assert actor_of(program, **BEARER, **{"Counterfarm-Actor": "Zoë".encode().decode("latin-1")}) == "Zoë"
    assert program.get("/api/v1/runs", headers=BEARER | {"Counterfarm-Actor": "x" * 81}).status_code == 400


@pytest.mark.parametrize(
    "elsewhere", ["//other.test", "/\\other.test", "https://other.test", "/\t/other.test"]
)
def test_signing_in_never_leads_to_another_site(visit, elsewhere):
    client = visit(host="0.0.0.0", token=TOKEN)
    assert submit(client, "/sign-in", "/sign-in", token=TOKEN, next=elsewhere).location == "/"


@pytest.mark.parametrize(("token", "refusal"), [(ASCII_TOKEN, 401), ("", 403)])
def test_public_reading_opens_no_write(visit, file, token, refusal):
    client = visit(token=token, public_read=True)
    page = client.get(f"/findings/{file(division())}")
    assert page.status_code == 200
    assert "ShrinkBudget" not in page.text
    for method, path in every_route(client):
        assert (client.open(path, method=method, json={}).status_code == refusal) == (method != "GET"), path


def test_the_command_refuses_another_address_without_a_token(cli, dashboard_database_url):
    env = {"COUNTERFARM_DATABASE_URL": dashboard_database_url, "COUNTERFARM_PUBLIC_READ": 1}
    refused = cli("dashboard", "--host=0.0.0.0", f"--port={free_port()}", status=2, env=env, timeout=60)
    assert "COUNTERFARM_TOKEN" in refused.stderr


def test_a_request_chooses_neither_code_nor_a_destination(client, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        here = f"127.0.0.1:{listener.getsockname()[1]}"
        specs = [
            f"postgresql://{here}/x",
            f"http://{here}",
            f"turso@{tmp_path}",
            "dbapi:sqlite3?dsn=:memory:",
        ]
        specs += ["python:shop:Cart", f"cmd:{tmp_path}/program", "turso@${HOME}"]
        extras = [{"targets": [spec]} for spec in specs] + [{"reference": spec} for spec in specs]
        extras += [{"notify": [f"json://{here}"]}, {"heartbeat": f"http://{here}"}, {"prepare": "true"}]
        extras += [{"repository": str(tmp_path)}, {"contracts": [str(tmp_path / "own.yaml")]}]
        for extra in extras:
            assert client.post("/api/v1/campaigns", json=CAMPAIGN | extra).status_code == 400, extra
        for spec in specs:
            for side in ("target", "reference"):
                seed = {"target": "sqlite", "contract": "crud", side: spec}
                assert client.post("/api/v1/live-seeds", json=seed).status_code == 400, seed
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert client.get("/api/v1/campaigns").json == {"campaigns": []}
