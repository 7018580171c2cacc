"""A farm's database with nothing running on it, and clients of a dashboard on top."""

import re
import shutil
from contextlib import ExitStack
from functools import cache

import jsonschema
import pytest
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import text

from counterfarm.corpus.database import Database
from counterfarm.corpus.intake import file_witness
from counterfarm.corpus.tables import Base, Farm
from counterfarm.dashboards.access import Access
from counterfarm.dashboards.app import create_app

PATIENCE_MS = 120_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def dashboard_database_url(postgres_server):
    url = postgres_server.create_database("dashboard")
    Database(url, pooled=False).migrate()
    return url


@pytest.fixture(scope="session")
def shared_database(dashboard_database_url):
    database = Database(dashboard_database_url)
    yield database
    database.engine.dispose()


@pytest.fixture
def database(shared_database):
    with shared_database.begin() as session:
        for table in reversed(Base.metadata.sorted_tables):
            session.execute(text(f"DELETE FROM {table.name}"))
        session.add(Farm(id=1))
    return shared_database


_app = cache(create_app)  # Compiling the templates takes longer than most tests.


@pytest.fixture
def visit(database):
    """`visit(token="…")` is a new visitor of a dashboard with those settings."""
    return lambda **settings: _app(database, Access(**settings)).test_client()


@pytest.fixture
def client(visit):
    return visit()


@pytest.fixture
def file(database):
    """Files a witness, and returns its finding's id."""

    def file_one(bundle, **options):
        with database.begin() as session:
            return file_witness(session, bundle, **options).finding.id

    return file_one


@pytest.fixture
def api(client):
    """Calls the API, and checks each answer against the OpenAPI document."""
    document = client.get("/api/v1/openapi.json").json

    def call(path, body=None, *, method=None, status=200):
        method = method or ("get" if body is None else "post")
        response = client.open(f"/api/v1{path}", method=method, json=body)
        assert response.status_code == status, response.text
        [answers] = [
            operations[method]["responses"]
            for pattern, operations in document["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), response.request.path)
        ]
        schema = answers[str(status) if status < 400 else "default"]["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema | {"components": document["components"]}).validate(
            response.json
        )
        return response.json

    return call


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is missing. make test installs it."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Fails its test on a script error, a breach of the security policy, or a request to another site."""
    troubles = []

    def open_at(address, **options):
        allowed = ["clipboard-read", "clipboard-write"]
        context = stack.enter_context(browser.new_context(base_url=address, permissions=allowed, **options))
        context.set_default_timeout(PATIENCE_MS)
        context.route(
            lambda url: not url.startswith(address), lambda route: troubles.append(route.request.url)
        )
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        return page

    with ExitStack() as stack:
        yield open_at
    assert troubles == []
