"""The coordinator's loop. It keeps nothing that matters in memory, so any number may run and any may die."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import text
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from ..corpus.database import Database, cause, now, try_lock
from .alerts.sending import sending_alerts
from .broker import BROKER_ERRORS, Broker
from .leases.workers import VERSION, running_workers
from .scheduling.dispatch import LeaseMessage, drop_stale_watched_seeds, messages_due
from .scheduling.due_runs import start_due_runs
from .scheduling.lease_sizing import add_search_leases
from .scheduling.phases import advance_target, finish_runs, no_lease_is_held, unfinished_targets
from .scheduling.recovery import expired_lease, take_back
from .scheduling.retention import delete_old_rows

log = logging.getLogger(__name__)

# Rounds cost CPU that a worker could use, so they come quickly only while leases are going out.
BUSY_PAUSE_SECONDS = 0.2
IDLE_PAUSE_SECONDS = 1.0
BUSY_FOR_SECONDS = 1.5
RETENTION_SECONDS = 60.0

# On a farm with nothing to do this is a round's only query, so it is plain SQL, which costs the least.
_REPORT_IN = text("""
    UPDATE farm SET
        coordinator_version = :version,
        coordinator_seen_at = now(),
        broker_seen_at = CASE WHEN :broker_answers THEN now() ELSE broker_seen_at END
    RETURNING EXISTS (SELECT FROM runs WHERE state = 'running')
        OR EXISTS (SELECT FROM leases WHERE state IN ('waiting', 'held'))
        OR EXISTS (SELECT FROM campaigns WHERE next_run_at <= now())
        OR EXISTS (SELECT FROM origins WHERE stage <> 'told')
        OR EXISTS (SELECT FROM outbox WHERE outdated_evidence IS NOT NULL)
""")


class _LockedOutError(Exception):
    """Another coordinator holds the lock, so this one skips its round."""


class Coordinator:
    """The service that starts runs, makes and publishes their leases, and sends alerts."""

    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._troubles: dict[str, str] = {}
        self._published_at = self._retention_at = self._timed_work_at = -RETENTION_SECONDS

    def serve(self, stopping: Callable[[], bool]) -> None:
        """Do round after round until `stopping()` is true."""
        log.info("the coordinator is up")
        with sending_alerts(self._database):
            while not stopping():
                self.round()
                busy = time.monotonic() - self._published_at < BUSY_FOR_SECONDS
                time.sleep(BUSY_PAUSE_SECONDS if busy else IDLE_PAUSE_SECONDS)
        log.info("the coordinator has stopped")

    def round(self) -> None:
        """Do all that is due now. An outage of Postgres is logged, and the next round tries again."""
        try:
            self._round()
            self._note("the database", "")
        except _LockedOutError:
            pass
        except OperationalError as error:
            self._note("the database", cause(error))

    @contextmanager
    def _step(self) -> Iterator[Session]:
        """Give a transaction that no other coordinator runs beside. An error in it holds up no other step."""
        try:
            with self._database.begin() as session:
                if not try_lock(session, "coordinator"):
                    raise _LockedOutError
                yield session
        except (_LockedOutError, OperationalError):
            raise
        except Exception:
            log.exception("a step failed, and will be tried again")

    def _round(self) -> None:
        """Keep leases flowing, and do the work that depends on the time at most once a second."""
        quick = time.monotonic() - self._timed_work_at < IDLE_PAUSE_SECONDS
        if not quick:
            has_work = self._report_in()
            self._delete_old_rows()
            if not has_work:
                return
            self._do_timed_work()
            self._timed_work_at = time.monotonic()
        with self._database.begin() as session:
            workers, targets = running_workers(session), unfinished_targets(session, between_phases=quick)
            all_idle = bool(targets) and no_lease_is_held(session)
        for target in targets:
            with self._step() as session:
                advance_target(session, target, workers, all_idle=all_idle)
        if targets or not quick:
            with self._step() as session:
                finish_runs(session)
        messages: list[LeaseMessage] = []
        with self._step() as session:
            add_search_leases(session, workers)
            if not self._troubles.get("the broker"):
                messages = messages_due(session, workers)
        self._publish(messages)

    def _report_in(self) -> bool:
        """Record that the coordinator is alive, and say whether any work is unfinished or due."""
        self._note("the broker", self._broker.trouble())
        signs = {"version": VERSION, "broker_answers": not self._troubles["the broker"]}
        with self._step() as session:
            return bool(session.connection().scalar(_REPORT_IN, signs))
        return True

    def _do_timed_work(self) -> None:
        with self._step() as session:
            drop_stale_watched_seeds(session)
            start_due_runs(session, now(session))
        while self._take_one_back():
            pass

    def _delete_old_rows(self) -> None:
        if time.monotonic() - self._retention_at >= RETENTION_SECONDS:
            with self._step() as session:
                delete_old_rows(session, now(session))
            self._retention_at = time.monotonic()

    def _take_one_back(self) -> bool:
        with self._step() as session:
            if lease := expired_lease(session):
                take_back(session, lease)
                return True
        return False

    def _publish(self, messages: list[LeaseMessage]) -> None:
        try:
            for message in messages:
                self._broker.publish(message.lease, message.urgent, message.worker)
                if not message.repeat:
                    self._published_at = time.monotonic()
        except BROKER_ERRORS as error:
            self._note("the broker", str(error) or type(error).__name__)

    def _note(self, server: str, trouble: str) -> None:
        """Log an outage when it begins and when it ends."""
        if trouble and not self._troubles.get(server):
            log.warning("cannot reach %s: %s", server, trouble)
        elif self._troubles.get(server) and not trouble:
            log.info("%s is back", server)
        self._troubles[server] = trouble
