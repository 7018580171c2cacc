"""Sends test messages. They go through the coordinator, whose network and variables real alerts use."""

import secrets
import time

from sqlalchemy import delete, select

from ...corpus.database import now, open_farm
from ...corpus.plan import AlertKind
from ...corpus.tables import Alert
from ...engine.errors import InputError
from ..campaigns.control import campaign_named
from ..campaigns.variables import shown_url
from ..leases.workers import coordinator_is_up
from .delivery import TIMEOUT_SECONDS, DeliveryResult, deliver
from .sending import payload_of

WAIT_SECONDS = 2 * TIMEOUT_SECONDS
POLL_SECONDS = 0.5


def try_destinations(campaign: str) -> list[tuple[str, str]]:
    """Send a test message to each destination, and return its URL without secrets and its error or "".

    If no coordinator is running, this process sends them. GitHub is only asked about the repository.
    """
    subject = secrets.token_hex(8)
    with open_farm() as session:
        urls = list(dict.fromkeys(each.url for each in campaign_named(session, campaign).plan.notify))
        if not urls:
            raise InputError(
                f'"{campaign}" has no destination. Add notify: to its file, and add the file again.'
            )
        row = {"kind": AlertKind.TEST, "subject": subject, "campaign": campaign, "created_at": now(session)}
        alerts = [Alert(destination=url, note="", **row) for url in urls]
        payloads = {alert.destination: payload_of(session, [alert]) for alert in alerts}
        if relayed := coordinator_is_up(session):
            session.add_all(alerts)
    if relayed:
        errors = _outcomes(subject)
    else:
        errors = {url: deliver(url, payload).problem for url, payload in payloads.items()}
    return [(shown_url(url), errors.get(url, "the coordinator did not send it in time")) for url in urls]


def _outcomes(subject: str) -> dict[str, str]:
    """Wait for the coordinator to send the test alerts, delete them, and return the errors by destination."""
    ours = (Alert.kind == AlertKind.TEST, Alert.subject == subject)
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        while True:
            time.sleep(POLL_SECONDS)
            with open_farm() as session:
                alerts = session.scalars(select(Alert).where(*ours)).all()
            errors = {
                alert.destination: DeliveryResult(alert.error, unanswered=alert.unanswered).problem
                for alert in alerts
                if alert.sent_at or alert.error
            }
            if len(errors) == len(alerts) or time.monotonic() > deadline:
                return errors
    finally:
        with open_farm() as session:
            session.execute(delete(Alert).where(*ours))
