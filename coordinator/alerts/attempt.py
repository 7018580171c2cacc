"""The child process that makes one attempt to send a message, a signed event or a heartbeat.

Only a process can be ended whatever it is waiting for: the libraries' own timeouts start afresh with every
byte that arrives. It reads an `AttemptInput` from standard input and writes one `AttemptEvent` a line, so
that its parent knows how far it came even when it is ended.
"""

import hashlib
import http.client
import signal
import smtplib
import sys
from datetime import UTC, datetime
from enum import StrEnum
from http import HTTPStatus
from typing import Any

import msgspec

# With these, a server says that it did not act. After any other 5xx, it may have.
_NOT_ACTED_ON = (HTTPStatus.NOT_IMPLEMENTED, HTTPStatus.SERVICE_UNAVAILABLE)
_SMTP_ACCEPTED = 250
_LONGEST_RETRY_AFTER = 3600


class SignedEvent(msgspec.Struct):
    """The body of a webhook's request, with its id and the keys that sign it."""

    id: str
    body: bytes
    keys: list[bytes]


class AttemptInput(msgspec.Struct):
    """What to send and where, and how many seconds the attempt may take."""

    url: str
    message: dict[str, Any] | None  # The arguments of Apprise's `notify`, or None for a heartbeat.
    reached: list[str]  # The recipients to leave out.
    seconds: float
    event: SignedEvent | None = None  # It is sent in place of a message.


class DeliveryStep(StrEnum):
    """How far the message has come for one recipient."""

    SENT = "sent"  # The whole request has left, and no answer has come.
    ANSWERED = "answered"  # A request succeeded, which may have been only a login.
    REFUSED = "refused"
    ERRED = "erred"  # The receiver took the request and then failed.
    ACCEPTED = "accepted"


class RecipientProgress(msgspec.Struct, tag=True):
    """An event that says how far one recipient has come. `status` is that of an HTTP failure."""

    recipient: str
    step: DeliveryStep
    status: int = 0


class AttemptBegan(msgspec.Struct, tag=True):
    """The first event, which says how many recipients the URL names."""

    recipients: int


class AttemptEnded(msgspec.Struct, tag=True):
    """The last event. Its `error` is empty if the attempt succeeded."""

    error: str  # It holds no part of the URL.
    retry_after: int = 0  # The seconds for which a webhook asks to be left alone.


AttemptEvent = AttemptBegan | RecipientProgress | AttemptEnded


def _emit(event: AttemptEvent) -> None:
    print(msgspec.json.encode(event).decode(), flush=True)


class _Recipients:
    """Follows which recipient is being served.

    Apprise's services ask `is_delivered` before each recipient of a URL, and call `mark_delivered` after it.
    They do the same around the message as a whole.
    """

    def __init__(self, reached: list[str]) -> None:
        self._reached = set(reached)
        self._current = ""

    @staticmethod
    def _name(key: object) -> str:
        """Return a hash of the recipient, which may itself be a secret token."""
        return hashlib.sha256(repr(key).encode()).hexdigest()

    def is_delivered(self, key: object, per_message: bool = False) -> bool:
        self._current = self._name(key)
        return self._current in self._reached

    def mark_delivered(self, key: object, per_message: bool = False) -> None:
        _emit(RecipientProgress(self._name(key), DeliveryStep.ACCEPTED))

    def report(self, step: DeliveryStep, status: int = 0) -> None:
        _emit(RecipientProgress(self._current, step, status))

    def report_http(self, status: int) -> None:
        if status < HTTPStatus.BAD_REQUEST:
            self.report(DeliveryStep.ANSWERED)
        elif status < HTTPStatus.INTERNAL_SERVER_ERROR or status in _NOT_ACTED_ON:
            self.report(DeliveryStep.REFUSED, status)
        else:
            self.report(DeliveryStep.ERRED, status)


def _watch_protocols(recipients: _Recipients) -> None:
    """Report each HTTP request and each mail. To Apprise, a timeout and a refusal are the same failure."""
    get_response, send_mail = http.client.HTTPConnection.getresponse, smtplib.SMTP.data

    def watched_response(self: http.client.HTTPConnection) -> http.client.HTTPResponse:
        recipients.report(DeliveryStep.SENT)
        response = get_response(self)
        recipients.report_http(response.status)
        return response

    def watched_mail(self: smtplib.SMTP, msg: Any) -> tuple[int, bytes]:
        recipients.report(DeliveryStep.SENT)
        try:
            code, reply = send_mail(self, msg)
        except smtplib.SMTPDataError as refusal:
            code, reply = refusal.smtp_code, b""
        recipients.report(DeliveryStep.ACCEPTED if code == _SMTP_ACCEPTED else DeliveryStep.REFUSED)
        return code, reply

    http.client.HTTPConnection.getresponse, smtplib.SMTP.data = watched_response, watched_mail


def _begin(job: AttemptInput, recipients: int) -> None:
    """Start the clock, once the slow imports are done. The signal ends the process."""
    _emit(AttemptBegan(recipients))
    signal.setitimer(signal.ITIMER_REAL, job.seconds)


def _call(job: AttemptInput, recipients: _Recipients) -> str:
    """Call the heartbeat URL, and return the error or ""."""
    import httpx

    def trace(name: str, _: object) -> None:
        if name.endswith("receive_response_headers.started"):
            recipients.report(DeliveryStep.SENT)
        elif name.endswith("receive_response_headers.complete"):
            recipients.report(
                DeliveryStep.REFUSED
            )  # Unless this answer ends the call, as a redirect does not.

    client = httpx.Client(timeout=None, follow_redirects=True)
    _begin(job, 1)
    # Only the status matters, so the body is never read.
    with client.stream("GET", job.url, extensions={"trace": trace}) as answer:
        return "" if answer.is_success else f"the receiver answered with status {answer.status_code}"


def _post(job: AttemptInput, event: SignedEvent) -> AttemptEnded:
    """Send an event as the Standard Webhooks specification says, by which only 2xx is a success.

    No progress is reported, so an event that may have arrived is sent again. Its id makes that safe.
    """
    import httpx
    from standardwebhooks import Webhook

    client, time = httpx.Client(timeout=None), datetime.now(UTC)
    signatures = (Webhook(key).sign(event.id, time, event.body.decode()) for key in event.keys)
    headers = {
        "content-type": "application/json",
        "user-agent": "Counterfarm",
        "webhook-id": event.id,
        "webhook-timestamp": str(int(time.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    _begin(job, 1)
    with client.stream("POST", job.url, content=event.body, headers=headers) as answer:
        if answer.is_success:
            return AttemptEnded("")
        wait = answer.headers.get("retry-after", "")
        seconds = min(int(wait), _LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
        return AttemptEnded(f"the receiver answered with status {answer.status_code}", seconds)


def _notify(job: AttemptInput, message: dict[str, Any], recipients: _Recipients) -> str:
    """Send the message with Apprise, and return the error or ""."""
    import apprise

    service: Any = apprise.Apprise.instantiate(job.url)
    # The outbox does the retrying, and the deadline the timing. Parts would be throttled and fail one by one.
    service.retry, service.optional = 0, False
    service.socket_connect_timeout = service.socket_read_timeout = 2 * job.seconds
    service.overflow_mode = apprise.OverflowMode.TRUNCATE
    service.is_delivered, service.mark_delivered = recipients.is_delivered, recipients.mark_delivered
    _watch_protocols(recipients)
    _begin(job, len(service))
    sent = apprise.Apprise(service).notify(**message)
    return "" if sent else "the receiver could not be reached, or refused the message"


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=AttemptInput)
    recipients = _Recipients(job.reached)
    try:
        if job.event:
            ended = _post(job, job.event)
        else:
            ended = AttemptEnded(
                _notify(job, job.message, recipients) if job.message else _call(job, recipients)
            )
    except Exception as failure:
        ended = AttemptEnded(f"the receiver could not be reached ({type(failure).__name__})")
    _emit(ended)


if __name__ == "__main__":
    main()
