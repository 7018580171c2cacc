"""The morning after a commit broke something, on a real farm and in a real browser."""

import os
import shutil
import threading

import httpx
from farm_rig import Rig
from github_stand_in import TOKEN, answer_when, github_stand_in
from playwright.sync_api import expect, sync_playwright
from shop_repository import ShopRepository
from sqlalchemy import func, select, update
from waiting import eventually

from counterfarm.corpus.tables import Alert, Origin, OriginStage
from counterfarm.toolbox.local_farm import COMMAND
from counterfarm.toolbox.processes import Process
from counterfarm.toolbox.servers import free_port

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
UNSENT = select(Alert.destination).where(Alert.sent_at.is_(None))


def first_news_and_its_page(rig):
    """Return the text of the overview's first item, and of the page that it leads to."""
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    variables = os.environ | rig.variables | {"COUNTERFARM_PUBLIC_URL": address}
    with Process([*COMMAND, "dashboard", f"--port={port}"], env=variables), sync_playwright() as playwright:
        with httpx.Client(transport=httpx.HTTPTransport(retries=9), timeout=120) as client:
            client.get(address).raise_for_status()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(address)
        first = page.locator("main section li").first
        news = first.inner_text()
        first.get_by_role("link").click()
        expect(page.locator("#origin")).to_be_visible(timeout=120_000)
        return news, page.locator("main").inner_text()


def test_what_the_second_night_introduced_comes_first_is_one_alert_and_is_filed_once(
    postgres_url, redis_url, tmp_path, receiver, monkeypatch
):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    shop, answer = ShopRepository(tmp_path / "shop"), threading.Event()
    with github_stand_in() as github, Rig(tmp_path, postgres_url, redis_url) as rig:
        tracker = {"repository": github.repository, "api": github.api, "token": "${TRACKER_TOKEN}"}
        plan = shop.plan | {"notify": [receiver.url], "github": tracker | {"automatic": "introduced"}}
        rig.start_all(workers=1)
        shop.change("Open the shop", "label")
        rig.finished(rig.begin("nightly", **plan))
        eventually(lambda: not rig.rows(UNSENT))
        assert (len(receiver.messages), github.issues) == (1, [])

        shop.change("Reword a comment", "label")
        bad = shop.change("Simplify refunds", "label", "refund")[:12]
        shop.change("Release", "label", "refund")
        github.next_post.append(answer_when(answer))
        rig.finished(rig.begin("nightly", **plan))

        # The coordinator dies when GitHub has stored the issue, and has not yet said so.
        eventually(lambda: github.issues and receiver.url not in rig.rows(UNSENT))
        rig.roles["coordinator"].kill()
        answer.set()
        assert len(rig.rows(UNSENT)) == 1
        rig.ask(lambda session: session.execute(update(Alert).values(held_until=func.now())))
        rig.start("coordinator")
        news, page = first_news_and_its_page(rig)
        eventually(lambda: not rig.rows(UNSENT))

        [origin] = rig.rows(select(Origin).where(Origin.stage == OriginStage.TOLD))
        [finding] = (each for each in rig.findings("python:shop:Shop") if each.id == origin.finding_id)
        blame = f'commit {bad} "Simplify refunds"'
        assert "refund" in finding.title and finding.link.endswith("/issues/1")
        assert news.startswith("introduced") and finding.title in news and blame in news and blame in page
        assert f"counterfarm replay {finding.witness_id} --run 2" in page
        [_, alert] = receiver.messages
        assert blame in alert["title"] and f"Introduced finding {finding.id}" in alert["message"]
        [issue] = github.issues
        assert finding.id in issue["body"] and bad in issue["body"]
