"""Chromium on a dashboard alone, behind a TLS proxy: signing in, pages left open, charts and phones."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from dashboard_helpers import finish_run, renamed, served
from playwright.sync_api import expect
from script_witnesses import division
from sqlalchemy import delete, func, update
from tls_proxy import tls_proxy

from counterfarm.coordinator.campaigns.control import remove_campaign, start_campaign
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.stored import make_release
from counterfarm.corpus.tables import CoveragePoint, Run, RunTarget, Total
from counterfarm.corpus.tables.sign_ins import SignIn
from counterfarm.engine.search.report import Tally

TOKEN = "a-long-token-for-the-test"
WORK = {"queries": Tally(traces=1_234_873, operations=98_765_873, succeeded=98_765_000)}

# Whatever reaches past the screen or its card, and any word that is broken although a line could hold it.
UNREADABLE = """() => {
  const found = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  for (const box of document.querySelectorAll(".scroll")) {
    if (box.scrollWidth > box.clientWidth && !box.querySelector(".matrix")) found.push(box.innerText);
  }
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (const range = new Range(); texts.nextNode(); ) {
    if (texts.currentNode.parentElement.closest("code, textarea, option, .hidden-label")) continue;
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[\\w,]{2,20}/g)) {
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (range.getClientRects().length > 1) found.push(word);
    }
  }
  return found;
}"""

# Charts are drawn on a canvas, so this notes each text that is drawn, with where it begins.
NOTE_DRAWN_TEXT = """
  window.drawn = [];
  const fillText = CanvasRenderingContext2D.prototype.fillText;
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    drawn.push([text, x - this.measureText(text).actualBoundingBoxLeft]);
    fillText.call(this, text, x, y);
  };
"""


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, dashboard_database_url):
    folder = tmp_path_factory.mktemp("proxy")
    with tls_proxy(folder) as server:
        settings = {"database_url": dashboard_database_url, "token": TOKEN, "public_url": server.address}
        with served(["dashboard"], folder / "dashboard.log", **settings) as address:
            server.upstream = address.removeprefix("http://")
            yield server


def sign_in(page):
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.fixture
def page(open_page, proxy, database):
    page = open_page(proxy.address, ignore_https_errors=True, locale="en-US")
    page.goto("/sign-in")
    sign_in(page)
    return page


@pytest.mark.parametrize("keeps_host", [True, False])
def test_behind_a_tls_proxy_one_signs_in_writes_and_signs_out(
    open_page, proxy, database, monkeypatch, keeps_host
):
    monkeypatch.setattr(proxy, "keeps_host", keeps_host)
    finish_run(database, WORK)
    page = open_page(proxy.address, ignore_https_errors=True)
    page.goto("/campaigns/nightly")
    sign_in(page)
    expect(page).to_have_url(f"{proxy.address}/campaigns/nightly")
    [cookie] = page.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"]
    page.get_by_role("button", name="Start a run").click()
    expect(page.get_by_text("A run has started.")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.context.add_cookies([cookie])
    assert page.goto("/api/v1/campaigns").status == 401


def test_the_name_of_who_signed_in_stands_beside_the_button(open_page, proxy, database):
    page = open_page(proxy.address, ignore_https_errors=True)
    page.goto("/sign-in")
    page.get_by_label("Your name").fill("Zoë Kim")
    sign_in(page)
    name, button = (page.get_by_text(text).bounding_box() for text in ("Zoë Kim", "Sign out"))
    assert button["y"] < name["y"] + name["height"] / 2 < button["y"] + button["height"]


def test_a_page_left_open_says_what_has_happened(page, database):
    finish_run(database, WORK)
    with database.begin() as session:
        run = start_campaign(session, "nightly").id
    page.goto(f"/runs/{run}")
    page.get_by_role("link", name="Runs", exact=True).press("Tab")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    with database.begin() as session:
        session.execute(update(RunTarget).values(verdict="no_witness", phase="done"))
        session.execute(update(Run).values(state="finished", verdict="no_witness", finished_at=func.now()))
    expect(page.locator(".heading .badge")).to_have_text("no witness")
    expect(page.get_by_role("link", name="nightly", exact=True)).to_be_focused()

    with database.begin() as session:
        start_campaign(session, "nightly")
    page.goto("/campaigns/nightly")
    notice = page.locator("#troubles > :visible")
    with database.begin() as session:
        remove_campaign(session, "nightly")
    expect(notice).to_contain_text('The campaign "nightly" has been retired.')
    with database.begin() as session:
        session.execute(delete(SignIn))
    expect(notice).to_contain_text("You are signed out")
    page.context.set_offline(True)
    expect(notice).to_contain_text("The farm does not answer")


def test_a_chart_shows_dates_and_whole_numbers(page, database):
    finish_run(database, WORK)
    with database.begin() as session:
        for days, states in ((3, 40_000), (1, 1_200_000)):
            at = datetime.now(UTC) - timedelta(days=days)
            session.add(CoveragePoint(engine="sqlite", contract="queries", at=at, features=states))
    page.add_init_script(NOTE_DRAWN_TEXT)
    page.goto("/coverage")
    page.wait_for_function("() => drawn.some(([text]) => text === '1,000,000')")
    drawn = page.evaluate("drawn")
    assert len({text for text, _ in drawn if re.fullmatch(r"[A-Z][a-z]{2} \d+", text)}) >= 3
    assert [text for text, left in drawn if left < 0] == []


def test_everything_can_be_read_on_a_narrow_phone(page, database, file):
    name = "nightly-on-the-release-branch"
    for number in (1, 2):
        run = finish_run(
            database, WORK, name=name, schedule="@daily", timezone="Europe/Berlin", budget="2h30m"
        )
        file(renamed(division(), number), run_id=run)
        with database.begin() as session:
            session.execute(update(Total).values(features=10_873 * number))
            make_release(session, Selection())
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ["/", "/releases", "/releases/1", "/releases/compare?before=1&after=2", "/runs", f"/runs/{run}"]
    paths += ["/campaigns", f"/campaigns/{name}", f"/campaigns/{name}/edit", "/matrix", "/api"]
    for path in (*paths, "/coverage?target=sqlite&contract=queries"):
        assert page.goto(path).ok
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        assert page.evaluate(UNREADABLE) == [], path
