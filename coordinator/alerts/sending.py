"""Sends the outbox's alerts.

All that are due to one destination become one message, which is tried again until it may have arrived.
A signed webhook and GitHub get them one at a time, until each is known to have arrived.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from ...corpus.database import (
    LONGEST_PAUSE_SECONDS,
    Database,
    farm_row,
    lock_available,
    now,
    persist,
    postgres_up_for,
    try_lock,
)
from ...corpus.plan import GITHUB_PREFIX, AlertKind
from ...corpus.tables import TRIAGED, Alert, Campaign, Finding, Run
from ...engine.errors import InputError
from ..campaigns.control import run_in_progress
from ..campaigns.variables import shown_url
from ..logs import about
from ..trackers.filing import GitHubRequest, github_request, must_wait, record_issue
from ..trackers.issues import TO_GITHUB
from ..trackers.webhook import webhook_request
from .delivery import GITHUB_SECONDS, STARTUP_SECONDS, TIMEOUT_SECONDS, DeliveryResult, Payload, deliver
from .messages import MOST_IN_FULL, compose

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# Several threads send at once, so that one slow receiver holds up no other.
SENDERS = 4
# If a sender dies, this is how long its message waits for another.
CLAIM_TERM = timedelta(seconds=STARTUP_SECONDS + TIMEOUT_SECONDS + 5)
# The rest is for GitHub to finish a post that it got at the last moment, so that the next attempt sees it.
GITHUB_CLAIM_TERM = timedelta(seconds=STARTUP_SECONDS + GITHUB_SECONDS + 20)
# GitHub asks for pauses that begin at a minute and grow.
GITHUB_BACKOFF = timedelta(minutes=1)
MOST_GITHUB_DOUBLINGS = 4
LONGEST_BACKOFF = timedelta(seconds=30)
# After an hour of failures, a destination is tried less often.
PERSISTENT_ATTEMPTS = 120
PERSISTENT_BACKOFF = timedelta(minutes=5)
# A receiver that errs may pass each attempt on, so these pauses triple, and ten attempts take eight hours.
ERROR_BACKOFF_FACTOR = 3
MOST_ERROR_BACKOFF_STEPS = 9
CAP_WINDOW = timedelta(days=1)
# These kinds are sent alone, and the daily cap does not hold them back.
_UNCAPPED = (AlertKind.HEARTBEAT, AlertKind.TEST)
_NEVER_PAUSED = (*_UNCAPPED, AlertKind.FILING)


class AlertBatch(NamedTuple):
    """The alerts that go to one destination as one message, with the state of their earlier attempts."""

    alerts: list[int]
    destination: str
    message: Payload
    attempt: int
    run_id: int | None
    reached: list[str]  # The recipients that earlier attempts served.
    counted: int  # How many earlier attempts counted against the cap.


def backoff(attempt: int) -> timedelta:
    """Return how long to wait after this attempt has failed. The first attempt is number 1."""
    if attempt > PERSISTENT_ATTEMPTS:
        return PERSISTENT_BACKOFF
    return timedelta(seconds=min(2**attempt, LONGEST_BACKOFF.total_seconds()))


def _capped(session: Session, alert: Alert, time: datetime) -> bool:
    """Say whether the campaign's daily cap holds the alert back.

    The day's last message is kept for the end of the run, when it can carry all that was held.
    """
    campaign = session.get(Campaign, alert.campaign)
    # A message that some recipients have is counted already, so the others need not wait for another day.
    if campaign is None or (alert.reached and len(alert.counted_at) == 1):
        return False
    counted = (
        select(func.unnest(Alert.counted_at).label("at"))
        .where(
            Alert.sent_at.is_(None) | (Alert.sent_at > time - CAP_WINDOW),
            Alert.destination == alert.destination,
            Alert.campaign == alert.campaign,
            Alert.kind.not_in(_UNCAPPED),
        )
        .subquery()
    )
    sent = select(func.count(counted.c.at.distinct())).where(counted.c.at > time - CAP_WINDOW)
    left = campaign.plan.daily_cap - session.execute(sent).scalar_one()
    run = run_in_progress(session, campaign.name) if left == 1 else None
    return left <= 0 or (run is not None and time - alert.created_at < CAP_WINDOW)


def _drop_decided(session: Session) -> None:
    """Delete the unsent alerts of new findings that someone has triaged meanwhile."""
    decided = select(Finding.id).where(Finding.state.in_(TRIAGED))
    news = Alert.kind.in_([AlertKind.NEW, AlertKind.INTRODUCED])
    unsent = select(Alert).where(Alert.sent_at.is_(None), news, ~TO_GITHUB)
    for alert in lock_available(session, unsent.where(Alert.finding_id.in_(decided))):
        session.delete(alert)


def _route(alert: Alert) -> tuple[str, str, str, list[str]]:
    """Return the key by which alerts are batched. Only those for the same recipients share a message."""
    alone = alert.kind if alert.kind in _UNCAPPED else ""
    # A repository gets one request at a time, whichever campaigns name it.
    campaign = "" if alert.destination.startswith(GITHUB_PREFIX) else alert.campaign
    return campaign, alert.destination, alone, alert.reached


def _webhook_secret(session: Session, alert: Alert) -> str:
    """Return the secret of an alert's destination, or "" if that is no signed webhook."""
    if alert.kind is AlertKind.HEARTBEAT:
        return ""
    # A run in progress keeps its plan, with destinations that its campaign may have lost.
    owners = session.get(Campaign, alert.campaign), alert.run_id and session.get(Run, alert.run_id)
    named = (each for owner in owners if owner for each in owner.plan.notify)
    return next((each.secret for each in named if each.url == alert.destination), "")


def payload_of(session: Session, alerts: Sequence[Alert]) -> Payload:
    """Return what their destination gets for some alerts. Only a message can hold more than one."""
    first = alerts[0]
    if first.destination.startswith(GITHUB_PREFIX):
        return github_request(session, first)
    if secret := _webhook_secret(session, first):
        return webhook_request(session, first, secret)
    return None if first.kind is AlertKind.HEARTBEAT else compose(session, alerts)


def reasons_unsent(session: Session, time: datetime) -> list[str]:
    """Return a line for each destination whose alerts wait for the daily cap, or for another attempt."""
    unsent = session.scalars(select(Alert).where(Alert.sent_at.is_(None)).order_by(Alert.id))
    lines = []
    for first in (next(group) for _, group in groupby(sorted(unsent, key=_route), _route)):
        named = f"{first.campaign}, to {shown_url(first.destination)}"
        is_message = not (first.destination.startswith(GITHUB_PREFIX) or _webhook_secret(session, first))
        if is_message and first.kind not in _UNCAPPED and _capped(session, first, time):
            lines.append(f"{named}: held for a later digest by daily_cap. Raise that to get them now.")
        elif first.error:
            lines.append(f"{named}: to be tried again after: {first.error}")
    return lines


def _next_for_github(session: Session, due: list[Alert], time: datetime) -> tuple[list[Alert], Payload]:
    """Return the oldest alert that needs a request, and close those before it that need none."""
    for alert in (each for each in due if not must_wait(session, each)):
        try:
            if request := payload_of(session, [alert]):
                return [alert], request
        except InputError as error:
            alert.error = str(error)
        alert.sent_at = time
    return [], None


def _next_message(session: Session, alerts: list[Alert], time: datetime) -> tuple[list[Alert], Payload]:
    """Return those of one destination's unsent alerts that are to be sent now, and what is sent for them."""
    if any(alert.held_until and alert.held_until > time for alert in alerts):
        return [], None
    paused = farm_row(session).alerts_paused
    due = [each for each in alerts if each.due_at <= time and (not paused or each.kind in _NEVER_PAUSED)]
    if not due:
        return [], None
    if due[0].destination.startswith(GITHUB_PREFIX):
        # One that may have been posted goes first, so that no other looks for it too soon or overtakes it.
        return _next_for_github(session, sorted(due, key=lambda alert: not alert.attempts), time)
    if _webhook_secret(session, due[0]):
        # A program takes each event by itself, and one that it keeps refusing must hold up no other.
        due = [min(due, key=lambda alert: alert.attempts)]
    elif due[0].kind not in _UNCAPPED:
        if _capped(session, due[0], time):
            return [], None
        if len(alerts) > MOST_IN_FULL:  # A digest shows no votes, so it need not wait for them.
            due = alerts
    return due, payload_of(session, due)


def claim_batches(session: Session, time: datetime, most: int = SENDERS) -> list[AlertBatch]:
    """Claim the alerts that are due, as at most `most` batches. No other sender takes them for a term."""
    unsent = select(Alert).where(Alert.sent_at.is_(None))
    if not session.scalar(select(unsent.exists())) or not try_lock(session, "outbox"):
        return []
    _drop_decided(session)
    # A sender that was cut off from Postgres in mid-send gets time to say that the message went.
    recovering = not postgres_up_for(session, 2 * LONGEST_PAUSE_SECONDS)
    batches = []
    by_route = sorted(session.scalars(unsent.order_by(Alert.id)), key=_route)
    groups = [list(group) for _, group in groupby(by_route, _route)]
    # First attempts go first, so that receivers which keep timing out cannot take every sender.
    for group in sorted(groups, key=lambda group: group[0].attempts):
        if len(batches) == most or (recovering and any(alert.attempts for alert in group)):
            continue
        alerts, message = _next_message(session, group, time)
        if not alerts:
            continue
        term = GITHUB_CLAIM_TERM if isinstance(message, GitHubRequest) else CLAIM_TERM
        for alert in alerts:
            alert.held_until, alert.attempts = time + term, alert.attempts + 1
        first = alerts[0]
        ids, counted = [each.id for each in alerts], len(first.counted_at)
        batches.append(
            AlertBatch(ids, first.destination, message, first.attempts, first.run_id, first.reached, counted)
        )
    return batches


def _pause_after(batch: AlertBatch, outcome: DeliveryResult) -> timedelta:
    """Return how long a destination is left alone after an attempt has failed."""
    pause = backoff(batch.attempt)
    if isinstance(batch.message, GitHubRequest):
        pause = GITHUB_BACKOFF * 2 ** min(batch.attempt - 1, MOST_GITHUB_DOUBLINGS)
    elif outcome.erred:
        pause = timedelta(seconds=ERROR_BACKOFF_FACTOR ** min(batch.counted + 1, MOST_ERROR_BACKOFF_STEPS))
    return max(pause, timedelta(seconds=outcome.wait_seconds))


def record_outcome(session: Session, batch: AlertBatch, outcome: DeliveryResult, time: datetime) -> None:
    """Mark the batch's alerts as sent or given up, or set the time of their next attempt.

    An attempt counts against the daily cap unless it is known to have given nobody a new message.
    """
    if outcome.issue:  # This locks findings, which every writer does before it locks alerts.
        record_issue(session, batch.alerts[0], outcome.issue)
    first_arrival = not batch.reached and (outcome.reached or not outcome.error)
    unsent = select(Alert).where(Alert.id.in_(batch.alerts), Alert.sent_at.is_(None))
    for alert in session.scalars(unsent.with_for_update()):
        alert.error, alert.unanswered = outcome.error, alert.unanswered or outcome.unanswered
        alert.reached = sorted({*alert.reached, *outcome.reached})
        if first_arrival or outcome.erred:
            alert.counted_at = [*alert.counted_at, time]
        if outcome.error and not outcome.final:
            alert.held_until = time + _pause_after(batch, outcome)
        else:
            alert.sent_at = time


def _send(database: Database, batch: AlertBatch, stopping: threading.Event) -> None:
    outcome = deliver(batch.destination, batch.message, batch.reached)
    with about(run=batch.run_id, destination=shown_url(batch.destination)):
        if outcome.final:
            log.warning("an alert is given up: %s", outcome.error)
        elif outcome.error:
            log.warning("an alert was not delivered, and will be tried again: %s", outcome.error)
        elif outcome.unanswered:
            log.warning("an alert will not be sent again: %s", outcome.problem)
        else:
            log.info("delivered: %s", batch.message.title if batch.message else "the heartbeat")
    persist(database, lambda session: record_outcome(session, batch, outcome, now(session)), stopping.is_set)


def _send_until(database: Database, stopping: threading.Event) -> None:
    sending: list[Future[None]] = []
    with ThreadPoolExecutor(SENDERS) as pool:
        while not stopping.wait(POLL_SECONDS):
            sending = [each for each in sending if not each.done()]
            try:
                with database.begin() as session:
                    batches = claim_batches(session, now(session), SENDERS - len(sending))
                sending += [pool.submit(_send, database, batch, stopping) for batch in batches]
            except OperationalError:
                pass  # The coordinator's own loop reports an outage.
            except Exception:
                log.exception("the outbox could not be read")


@contextmanager
def sending_alerts(database: Database) -> Iterator[None]:
    """Send alerts from a background thread for as long as the `with` block runs."""
    stopping = threading.Event()
    thread = threading.Thread(target=_send_until, args=(database, stopping), name="alerts")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
