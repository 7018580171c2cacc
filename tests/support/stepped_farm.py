"""The farm's control plane on real Postgres, stepped by hand, with the test playing the workers."""

import json
from contextlib import closing
from datetime import timedelta
from functools import cache
from types import SimpleNamespace

from msgspec.structs import replace
from scripts import read_script
from sqlalchemy import select, update

from counterfarm.coordinator.alerts.delivery import DeliveryResult
from counterfarm.coordinator.alerts.sending import claim_batches, record_outcome
from counterfarm.coordinator.campaigns.campaign_file import read_campaign
from counterfarm.coordinator.campaigns.control import save_campaign, start_campaign
from counterfarm.coordinator.leases import ownership, workers
from counterfarm.coordinator.leases.jobs import FollowUpResult, PrepareResult, Recheck, ReplayResult
from counterfarm.coordinator.leases.results import commit
from counterfarm.coordinator.scheduling import phases, recovery
from counterfarm.coordinator.scheduling.lease_sizing import add_search_leases
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Finding, Lease, LeaseKind, LeaseState, Run, RunState
from counterfarm.engine.languages.script.reading.reports import SCRIPT_CONTRACT
from counterfarm.engine.loading.catalog import find_contract
from counterfarm.engine.model.bundle import short_hash
from counterfarm.engine.model.observation import Verdict
from counterfarm.engine.search.report import BestWitness, Report, Tally
from counterfarm.engine.shrink.pipeline import minimize
from counterfarm.hunting.sides import open_pair
from counterfarm.workers.app import WORK
from counterfarm.workers.bases import pin_base
from counterfarm.workers.open_pairs import OpenPairs

WORKER = "w1"


@cache
def _real_bundle():
    with open_pair("sqlite", "mutant:real-division") as pair:
        return minimize(pair, read_script("SELECT 7 / 2;", "script"), SCRIPT_CONTRACT)


def bug(name, variant="", version="1.0"):
    """A real witness, relabelled as a bug of that name in Turso."""
    real = _real_bundle()
    mark = replace(
        real.fingerprint, identity=short_hash(name), variant=short_hash([name, variant]), title=name
    )
    target = replace(
        real.target, engine="turso", version=version, spec=f"turso@{version}", label=f"turso {version}"
    )
    contract = replace(find_contract("crud"), invariant=name + variant)  # So that each has an id of its own.
    return replace(real, fingerprint=mark, target=target, contract=contract)


def recheck(witness, present, version):
    """Replay a witness on a version with these bugs. It fails with the fingerprint that its bug has there."""
    for each in present:
        if (each.contract, each.trace) == (witness.contract, witness.trace):
            failing = replace(witness, target=bug("", version=version).target, fingerprint=each.fingerprint)
            return Recheck(Verdict.WITNESSED, failing=failing)
    return Recheck(Verdict.NO_WITNESS)


def searched(job, *bundles, seeds=None, features=()):
    count = len(job.seeds) if seeds is None else seeds
    witnesses = {bundle.fingerprint.variant: BestWitness.of(bundle) for bundle in bundles}
    tallies = {"crud": Tally(traces=count, operations=count, succeeded=count)}
    return Report(seeds_done=count, tallies=tallies, witnesses=witnesses, states={"crud": set(features)})


class SteppedFarm:
    def __init__(self, database, folder):
        self.database, self.folder = database, folder
        self.bugs_on = {}  # By version, for replays on other versions than a run's own.
        self.do(workers.register, WORKER)

    def do(self, action, *arguments, **options):
        with self.database.begin() as session:
            return action(session, *arguments, **options)

    def rows(self, query):
        return self.do(lambda session: session.scalars(query).all())

    def change(self, table, *conditions, **values):
        self.do(lambda session: session.execute(update(table).where(*conditions).values(**values)))

    def add(self, name="nightly", **keys):
        file = self.folder / "campaign.yaml"
        defaults = {"targets": ["turso@1.0"], "seeds": "0..20", "votes": False, "bisect": False}
        file.write_text(json.dumps({"campaign": name, **defaults, **keys}))
        return self.do(save_campaign, read_campaign(file))

    def start(self, name="nightly", **keys):
        self.add(name, **keys)
        return self.do(start_campaign, name).id

    def run(self, run_id):
        def read(session):
            run = session.get_one(Run, run_id)
            session.refresh(run, ["targets"])
            return run

        return self.do(read)

    def step(self):
        def round(session):
            running = workers.running_workers(session)
            while lease := recovery.expired_lease(session):
                recovery.take_back(session, lease)
            for target in phases.unfinished_targets(session):
                phases.advance_target(session, target, running)
            phases.finish_runs(session)
            add_search_leases(session, running)

        self.do(round)

    def waiting(self):
        query = select(Lease).where(Lease.state == LeaseState.WAITING)
        return self.rows(query.order_by(Lease.priority, Lease.id))

    def claim(self, worker=WORKER):
        """The next lease, after a round of the coordinator."""
        self.step()
        return next(filter(None, (self.do(ownership.claim, it.id, worker) for it in self.waiting())), None)

    def commit(self, job, result):
        return self.do(commit, job.token, result)

    def die(self, job):
        self.change(Lease, Lease.id == job.token.lease, expires_at=Lease.claimed_at - timedelta(seconds=1))

    def prepare(self, job):
        version = job.target.partition("@")[2]
        prepared = PrepareResult(
            target=job.target,
            reference="sqlite",
            label=job.target,
            engine="turso",
            version=version,
            has_releases=True,
            commit="",
            ancestors=[],
            contracts=[find_contract("crud")],
        )
        prepared.base = pin_base(job, prepared)
        self.commit(job, prepared)

    def searching(self):
        """The next search lease, once whatever is ahead of it has been prepared."""
        while (job := self.claim()) and job.kind is LeaseKind.PREPARE:
            self.prepare(job)
        return job

    def work(self, job, *bugs, found=True):
        """Do one lease on a target that has exactly these bugs."""
        if job.kind is LeaseKind.PREPARE:
            self.prepare(job)
        elif job.kind is LeaseKind.SEARCH:
            self.commit(job, searched(job, *(bugs if found else ())))
        elif job.kind in (LeaseKind.REPLAY, LeaseKind.HISTORY):
            present = self.bugs_on.get(job.version, ()) if job.version else bugs
            version = job.target.partition("@")[2]
            rechecks = {key: recheck(each, present, version) for key, each in job.witnesses.items()}
            self.commit(job, ReplayResult(rechecks))
        else:
            self.commit(job, FollowUpResult())

    def finish_for_real(self, run_id, found):
        """Do a run's leases as a worker does, but let its search give the witnesses in `found`."""
        heartbeat = SimpleNamespace(cancelled=False, check=lambda: None)
        with closing(OpenPairs(0)) as pairs:
            while self.run(run_id).state is RunState.RUNNING:
                if (job := self.claim()) and job.kind is LeaseKind.SEARCH:
                    self.commit(job, searched(job, *found))
                elif job:
                    self.commit(job, WORK[job.kind](job, pairs, heartbeat))

    def finish(self, run_id, *bugs, found=True):
        for _ in range(200):
            if job := self.claim():
                self.work(job, *bugs, found=found)
            elif (run := self.run(run_id)).state is RunState.FINISHED:
                return run
        raise AssertionError("the run does not end")

    def night(self, version, *names, found=True, **keys):
        """A whole run on a version with these bugs. Each is a name, a name and a variant, or a bundle."""
        named = [(name,) if isinstance(name, str) else name for name in names]
        bugs = self.bugs_on[version] = [
            bug(*it, version=version) if isinstance(it, tuple) else it for it in named
        ]
        return self.finish(self.start(targets=[f"turso@{version}"], **keys), *bugs, found=found)

    def finding(self, name):
        return self.rows(select(Finding).where(Finding.id == short_hash(name)))[0]

    def send(self, after=timedelta(minutes=1), error=""):
        """What the sender would send so much later."""
        time = self.do(now) + after
        batches = self.do(claim_batches, time)
        for batch in batches:
            self.do(record_outcome, batch, DeliveryResult(error), time)
        return batches
