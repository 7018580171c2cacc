"""The worker's process: a Celery worker whose one task is to run a lease."""

import logging
import signal
import threading
from collections.abc import Callable
from functools import partial

from celery.worker import WorkController, state

from ..coordinator.broker import SHARED_QUEUE, TASK, Broker, own_queue
from ..coordinator.leases import ownership
from ..coordinator.leases.jobs import LeaseJob, LeaseResult
from ..coordinator.leases.results import commit
from ..coordinator.logs import about, log_as_json
from ..corpus.database import Database
from ..corpus.tables import LeaseKind
from ..engine.errors import InputError, MachineryError
from .checkout import BuildError
from .commit_bisection import bisect_commits
from .heartbeat import LeaseHeartbeat, LeaseLostError
from .open_pairs import OpenPairs
from .preparing import prepare
from .rechecking import recheck_variants, reshrink
from .searching import search_seeds, watch_seed
from .votes_and_bisection import bisect_findings, vote_and_check_previous

log = logging.getLogger(__name__)

WORK: dict[LeaseKind, Callable[[LeaseJob, OpenPairs, LeaseHeartbeat], LeaseResult]] = {
    LeaseKind.PREPARE: prepare,
    LeaseKind.REPLAY: recheck_variants,
    LeaseKind.RESHRINK: reshrink,
    LeaseKind.HISTORY: recheck_variants,
    LeaseKind.SEARCH: search_seeds,
    LeaseKind.LIVE: watch_seed,
    LeaseKind.VOTES: vote_and_check_previous,
    LeaseKind.BISECT: bisect_findings,
    LeaseKind.BISECT_COMMITS: bisect_commits,
}


class WorkerProcess:
    """A worker, with its heartbeat and the systems that it keeps open between leases."""

    def __init__(self, database: Database) -> None:
        self.heartbeat = LeaseHeartbeat(database)
        self.pairs = OpenPairs(self.heartbeat.slot)

    def run_lease(self, lease_id: int) -> None:
        """Claim the lease, do its job, and then commit it, hand it back or refuse it."""
        job = None if self.heartbeat.leaving else self.heartbeat.claim(lease_id)
        if job is None:
            return
        with about(run=job.run_id, lease=lease_id, kind=job.kind, target=job.label):
            try:
                self._do_job(job)
            except LeaseLostError:
                log.info("handing the lease back")
                self.heartbeat.transact(ownership.hand_back, job.token)
            except (InputError, MachineryError) as error:
                log.warning("cannot do this work: %s", job.shown(error))
                self._refuse(job, job.shown(error), failed_build=isinstance(error, BuildError))
            except Exception as error:
                log.exception("the lease failed")
                reason = f"an internal error ({type(error).__name__}), logged by {self.heartbeat.name}"
                self._refuse(job, reason)
            finally:
                self.heartbeat.forget_job()

    def _do_job(self, job: LeaseJob) -> None:
        with self.pairs.working_folder(job):
            result = WORK[job.kind](job, self.pairs, self.heartbeat)
        if self.heartbeat.transact(commit, job.token, result):
            log.info("the lease is done")
        else:
            log.warning("the lease was taken back meanwhile, so this result is dropped")
            self.pairs.close()

    def _refuse(self, job: LeaseJob, reason: str, *, failed_build: bool = False) -> None:
        self.pairs.close()
        self.heartbeat.transact(partial(ownership.refuse, failed_build=failed_build), job.token, reason)

    def serve(self, broker: Broker) -> bool:
        """Work until SIGTERM or Ctrl-C, and say whether that is what ended it."""
        log_as_json(role="worker", worker=self.heartbeat.name)
        broker.app.set_current()  # Celery looks a task up in the current app.

        @broker.app.task(name=TASK, shared=False, lazy=False)
        def run_lease(lease_id: int) -> None:
            self.run_lease(lease_id)

        # In this very process, so that open systems outlast a lease and end with the worker.
        controller = WorkController(
            broker.app,
            hostname=self.heartbeat.name,
            pool_cls="solo",
            concurrency=1,
            queues=[SHARED_QUEUE, own_queue(self.heartbeat.name)],
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._leave)
        self.heartbeat.start_threads()
        threading.Thread(target=self.pairs.close_when_idle, name="idle", daemon=True).start()
        log.info("the worker is up")
        try:
            controller.start()
        finally:
            asked, self.heartbeat.leaving = self.heartbeat.leaving, True
            self.heartbeat.sign_off()
            self.pairs.close()
        log.info("the worker has stopped")
        return asked

    def _leave(self, *_: object) -> None:
        self.heartbeat.leaving = True
        state.should_stop = 0  # Celery's own flag, and the status to leave with.
