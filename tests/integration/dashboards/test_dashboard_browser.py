"""Chromium on a whole running farm: Postgres, Redis, the coordinator, a worker and gunicorn."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
from dashboard_helpers import AWKWARD, answer, awkward_witness, served
from playwright.sync_api import expect
from waiting import eventually

from counterfarm.coordinator.campaigns.campaign_file import read_campaign
from counterfarm.corpus.database import Database
from counterfarm.corpus.intake import file_witness
from counterfarm.corpus.tables import Run
from counterfarm.engine.loading.bundle_file import read_bundle
from counterfarm.reports.exports.formats import export_bundle

TARGET = "mutant:real-division"
CONTRACT = "arithmetic"


class RunningFarm(NamedTuple):
    address: str
    database_url: str
    alert_link: str


@pytest.fixture(scope="module")
def webhook():
    """An alert receiver: its Apprise URL, and the messages that have arrived."""
    messages = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/", messages
        server.shutdown()


@pytest.fixture(scope="module")
def farm(module_cli, postgres_server, webhook):
    """A farm that has finished one run, and has sent an alert for what that found."""
    destination, messages = webhook
    folder, url = module_cli.folder, postgres_server.create_database("browser")
    campaign = {"campaign": "nightly", "targets": [TARGET], "contracts": [CONTRACT], "seeds": "0..150"}
    extras = {"notify": [destination], "votes": False, "bisect": False, "guidance": False}
    (folder / "nightly.yaml").write_text(json.dumps(campaign | extras))
    with served(["up", "--workers=1"], folder / "up.log", home=folder / "home", database_url=url) as address:
        for command in (["add", "nightly.yaml"], ["start", "nightly"]):
            module_cli("campaign", *command, status=0, env={"COUNTERFARM_DATABASE_URL": url})
        run = eventually(lambda: answer(f"{address}/api/v1/campaigns/nightly").json()["last_run"], 240)
        assert run["new_findings"], run
        link = eventually(lambda: re.search(rf"{address}/findings/\w+", "\n".join(messages)))
        yield RunningFarm(address, url, link[0])


@pytest.fixture
def page(open_page, farm):
    return open_page(farm.address)


def download(page, label, folder: Path):
    with page.expect_download() as started:
        page.get_by_role("link", name=f"Download {label}", exact=True).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_an_alerts_link_leads_to_the_difference_and_a_download(page, farm, cli, tmp_path):
    page.goto(farm.alert_link)
    expect(page.get_by_role("heading", level=1)).to_contain_text("real-division")
    expect(page.get_by_text(re.compile(r"\d+ → \d+ operation"))).to_be_visible()
    expect(page.locator(".failing mark").first).to_be_in_viewport()

    path = download(page, "Bundle", tmp_path)
    assert cli("verify", path, "--json", status=0).json["reproduced"]
    assert download(page, "pytest", tmp_path).read_text() == export_bundle(read_bundle(path), "pytest")
    copy = page.get_by_role("button", name="Copy Markdown")
    copy.click()
    expect(copy).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == download(page, "Markdown", tmp_path).read_text() and farm.alert_link in copied


def test_a_live_cell_runs_a_seed_on_the_worker(page, farm, tmp_path):
    page.goto("/matrix")
    cell = page.get_by_role("button", name=re.compile(f"Run a seed of {CONTRACT} on .*real-division"))
    expect(cell).to_contain_text(re.compile(r"witnessed.*150 traces", re.DOTALL))
    cell.click()
    expect(page.get_by_role("button", name="Run another seed")).to_be_visible()
    live = answer(f"{farm.address}/api/v1{page.url.removeprefix(farm.address)}").json()
    assert live["operations"] > 0
    expect(page.get_by_text(f"ran on {live['worker']}")).to_be_visible()

    # A cell's seed is random, so the stages of a witness are shown on the seed that the run found one with.
    page.goto(farm.alert_link)
    seed = read_bundle(download(page, "Bundle", tmp_path)).seed
    page.goto("/matrix")
    page.get_by_label("Target").fill(TARGET)
    page.get_by_label("Contract").select_option(CONTRACT)
    page.get_by_label("Seed", exact=True).fill(str(seed))
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".stages .good")).to_contain_text(
        ["Generate", "Shrink", "Hash", "Replay", "Download"]
    )
    bundle = read_bundle(download(page, "Bundle", tmp_path))
    assert bundle.seed == seed
    expect(page.get_by_text(bundle.digest)).to_be_visible()


def test_a_finding_is_triaged_and_found_again_by_keyboard(page, farm):
    page.goto(farm.alert_link)
    page.get_by_label("State").select_option("accepted")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert").filter(has_text="needs a reason")).to_be_visible()
    page.get_by_label("Reason").fill("Planted on purpose")
    page.get_by_role("button", name="Save").press("Enter")
    expect(page.locator("#history li").first).to_contain_text("accepted Planted on purpose")

    page.goto("/findings?state=accepted")
    page.keyboard.press("/")
    page.keyboard.type("planted\n")
    expect(page).to_have_url("/findings?q=planted&state=accepted")
    page.locator("tbody a").press("Enter")
    expect(page).to_have_url(farm.alert_link)


def test_a_campaign_is_created_edited_downloaded_run_and_retired(page):
    page.goto("/campaigns")
    page.get_by_role("link", name="New campaign").click()
    page.get_by_label("Name").fill("by-hand")
    page.get_by_label("Targets").fill("sqlite")
    page.get_by_label("casts").check()
    page.get_by_role("button", name="Create the campaign").click()
    page.get_by_role("link", name="Edit or retire").click()
    page.get_by_label("Schedule").fill("@yearly")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("Budget").fill("2h30m")
    page.get_by_label("Votes").uncheck()
    page.get_by_role("button", name="Save the campaign").click()
    expect(page.get_by_text("next run due")).to_contain_text("-01-01 00:00 JST")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"2 hours 30 minutes.*Votes\s*off", re.DOTALL))
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").click()
    plan = read_campaign(started.value.path()).plan
    assert (plan.contracts, plan.budget_seconds, plan.votes, plan.bisect) == (("casts",), 9000, False, True)
    page.get_by_role("button", name="Start a run").click()
    expect(page.locator("#campaign .badge", has_text="searching")).to_be_visible()  # With no reload.
    page.get_by_role("button", name="Stop the run").click()
    expect(page.get_by_role("button", name="Start a run")).to_be_visible()
    page.get_by_role("link", name="Edit or retire").click()
    page.get_by_text("Retire this campaign").click()
    page.get_by_role("button", name="Retire by-hand").click()
    expect(page.locator("#campaigns .title")).to_have_text(["nightly"])


def test_a_worker_sets_aside_the_differences_that_a_campaign_intends(page, farm):
    """The same seeds gave the nightly campaign its findings, which this one both replays and meets again."""
    page.goto("/new-campaign")
    page.get_by_label("Name").fill("intended")
    page.get_by_label("Targets").fill(TARGET)
    page.get_by_label(CONTRACT).check()
    page.get_by_label("Seeds").fill("0..40")
    page.get_by_label("Guidance").uncheck()
    page.get_by_label("Intended differences").fill(
        "differences: [{name: ours, reason: Meant, needs: [divide]}]"
    )
    page.get_by_role("button", name="Create the campaign").click()
    page.get_by_role("button", name="Start a run").click()
    expect(page.locator("#campaign tbody .badge")).to_have_text(re.compile("witness|inconclusive"))
    run = answer(f"{farm.address}/api/v1/campaigns/intended").json()["last_run"]
    assert (run["verdict"], run["new_findings"]) == ("no_witness", 0)
    with Database(farm.database_url, pooled=False).begin() as session:
        assert session.get(Run, run["id"]).targets[0].total.mismatches


def test_witness_text_stays_text_and_every_page_fits_a_phone(page, farm):
    with Database(farm.database_url, pooled=False).begin() as session:
        finding = file_witness(session, awkward_witness()).finding.id
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in ("", "findings", "matrix", "campaigns/nightly", "runs/1", "coverage", f"findings/{finding}"):
        page.goto(f"/{path}")
        assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 375], path
        if path == "coverage":
            expect(page.locator(".chart canvas").first).to_be_visible()
    shown = AWKWARD.replace("\n", "\\n").replace("\0", "NUL").replace("\u202e", "U+202E")
    assert shown in page.get_by_role("heading", level=1).text_content()
    assert page.locator(".side td code").first.text_content() == f"'{shown}'"
