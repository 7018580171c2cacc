"""Introduced findings of a real git repository are bisected by commit, by a worker's own code."""

import shlex
import shutil
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from shop_repository import ShopRepository
from sqlalchemy import select
from stepped_farm import WORKER

from counterfarm.coordinator.campaigns.control import remove_campaign
from counterfarm.coordinator.leases import ownership
from counterfarm.coordinator.leases.origins import BISECTION_WAIT
from counterfarm.coordinator.scheduling.dispatch import messages_due
from counterfarm.coordinator.scheduling.retention import delete_old_rows
from counterfarm.corpus.database import now
from counterfarm.corpus.origins import described
from counterfarm.corpus.plan import Source
from counterfarm.corpus.tables import LeaseKind, Origin, Run, RunState, RunTarget
from counterfarm.engine.errors import InputError
from counterfarm.engine.model.observation import Verdict
from counterfarm.proofs.bisection import VersionCheck
from counterfarm.workers.app import WORK
from counterfarm.workers.commit_bisection import find_culprit
from counterfarm.workers.open_pairs import OpenPairs

NOTIFY = {"notify": ["json://127.0.0.1/hook"]}


@pytest.fixture
def shop(tmp_path, configure):
    configure(home=tmp_path / "home")
    return ShopRepository(tmp_path / "shop")


def do(farm, job):
    heartbeat = SimpleNamespace(cancelled=False, check=lambda: None)
    with closing(OpenPairs(0)) as pairs:
        try:
            with pairs.working_folder(job):
                farm.commit(job, WORK[job.kind](job, pairs, heartbeat))
        except InputError as error:
            farm.do(ownership.refuse, job.token, job.shown(error))


def night(farm, shop, *, slow=(), **keys):
    """Do a run's leases, and return those of the `slow` kinds, claimed but not done."""
    run, unfinished = farm.start(**shop.plan | NOTIFY | keys), []
    while (job := farm.claim()) or farm.run(run).state is RunState.RUNNING:
        if job and job.kind in slow:
            unfinished.append(job)
        elif job:
            do(farm, job)
    return unfinished


def origins(farm):
    return [described(each) for each in farm.rows(select(Origin))]


def test_all_that_one_commit_broke_is_one_alert_whose_replay_line_lasts(
    farm, shop, cli, configure, farm_url, tmp_path
):
    first = shop.change("Open the shop")
    night(farm, shop)
    shop.change("Break the build", builds=False)
    good = shop.change("Mend the build")
    bad = shop.change("Simplify <b>sums</b> @everyone", "total", "refund")
    shop.change("Reword a comment", "total", "refund")
    night(farm, shop)
    [batch] = farm.send()
    text = batch.message.wordings[0]
    assert f'2 findings introduced by commit {bad[:12]} "Simplify' in batch.message.title
    assert text.count("Introduced finding") == 2 and good[:12] in text and "@everyone" not in text

    shop.git("reset", "-q", "--hard", first)
    shop.change("Start again")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "-q", "--prune=now")
    night(farm, shop)
    farm.do(remove_campaign, "nightly")
    farm.do(delete_old_rows, farm.do(now) + timedelta(days=7))
    checkouts = tmp_path / "home" / "checkouts"
    for tree in (each for each in checkouts.glob("[!.]*-*") if each.is_dir()):
        shutil.rmtree(tree)
    shop.git("-C", next(checkouts.glob("[!.]*.git")), "gc", "-q", "--prune=now")
    configure(database_url=farm_url)
    line = next(line for line in text.splitlines() if line.startswith("Replay: "))
    replay = shlex.split(line)[2:]
    assert cli(*replay, "--json", status=1).json["verdict"] == "witnessed"
    assert shlex.join(replay) in cli("findings", "show", replay[1], status=0).stdout
    report = cli("export", replay[1], "--format", "markdown", status=0).stdout
    assert report.endswith(f"On the farm: `counterfarm {shlex.join(replay)}`\n")
    cli(*replay, "--commit", good[:12], status=0)
    assert 'no branch, tag or commit "gone"' in cli(*replay, "--commit", "gone", status=2).stderr


def test_a_slow_bisection_is_followed_up_and_a_broken_build_makes_it_a_range(farm, shop):
    base = shop.change("Open the shop")
    shop.git("tag", "v1")
    shop.change("Begin on labels", "label", builds=False)
    head = shop.change("Finish labels", "label")
    [bisection] = night(farm, shop, base="v1", slow=[LeaseKind.BISECT_COMMITS])
    assert farm.send() == []
    farm.change(Run, finished_at=Run.finished_at - BISECTION_WAIT)
    farm.step()
    assert f"Introduced since {base[:12]}" in farm.send()[0].message.body
    do(farm, bisection)
    farm.step()
    [batch] = farm.send()
    assert f"one of the 2 commits after {base[:12]}, up to {head[:12]}" in batch.message.body
    assert "More on finding" in batch.message.body


def test_a_busy_farm_bisects_once_only_that_keeps_the_alert_waiting(farm, shop):
    base, _ = shop.change("Open the shop"), shop.change("Add labels", "label")
    [bisection] = night(farm, shop, base=base, slow=[LeaseKind.BISECT_COMMITS])
    farm.do(ownership.hand_back, bisection.token)
    farm.start("busy")
    farm.step()
    assert bisection.token.lease in [message.lease for message in farm.do(messages_due, {WORKER})]


@pytest.mark.parametrize(("base", "why"), [("v1", "the prepare command failed"), ("v2", "no branch, tag")])
def test_a_base_that_does_not_build_or_exist_claims_nothing(farm, shop, base, why):
    shop.change("Open the shop", builds=False)
    shop.git("tag", "v1")
    shop.change("Add labels", "label")
    night(farm, shop, base=base)
    [origin], [batch] = origins(farm), farm.send()
    assert origin.state == "unknown" and why in origin.text
    assert batch.message.body.startswith("New finding") and "gave no verdict" in batch.message.body


def test_a_later_commit_is_no_base(farm, shop):
    first, second = shop.change("Open the shop"), shop.change("Reword a comment")
    for ref in (first, second, second, first):
        night(farm, shop, ref=ref)
    bases = farm.rows(select(RunTarget.base).order_by(RunTarget.id))
    assert [base and base.commit for base in bases] == [None, first, first, None]


def test_another_system_can_be_the_base(farm):
    plan = {
        "targets": ["mutant:real-division+unsigned-cast"],
        "contracts": ["arithmetic", "casts"],
        "seeds": "0..40",
    }
    night(farm, SimpleNamespace(plan=plan), base="mutant:unsigned-cast")
    assert sorted(each.state for each in origins(farm)) == ["also_in", "introduced"]


def culprit(shop, good, bad):
    def check(commit):
        fails = "abs(price)" in shop.git("show", f"{commit}:source.txt")
        return VersionCheck(commit, Verdict.WITNESSED if fails else Verdict.NO_WITNESS)

    found = find_culprit(Source(str(shop.root)), good, bad, check)
    return found and found.commit


def test_a_bisection_goes_into_the_merged_branch(shop):
    base = shop.change("Open the shop")
    shop.git("checkout", "-q", "-b", "sums")
    shop.change("Prepare")
    bad = shop.change("Simplify sums", "total")
    shop.change("Tidy", "total")
    shop.git("checkout", "-q", "main")
    shop.change("Go on meanwhile")
    shop.git("merge", "-q", "--no-ff", "-m", "Merge sums", "sums")
    assert culprit(shop, base, shop.change("Release", "total")) == bad


def test_no_commit_is_blamed_for_lacking_a_fix_of_another_branch(shop):
    shop.change("Open the shop", "total")
    shop.git("checkout", "-q", "-b", "stable")
    base = shop.change("Fix sums")
    shop.git("checkout", "-q", "main")
    assert culprit(shop, base, shop.change("Go on", "total")) is None
