"""Makes one attempt to hand a message to its destination, and says what came of it."""

import subprocess
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from ...engine.errors import InputError
from ..campaigns.destinations import signing_keys
from ..campaigns.variables import expand
from ..trackers import github_api
from ..trackers.filing import GitHubRequest
from ..trackers.github_api import NO_ANSWER, GitHubInput, GitHubOutcome, Post
from ..trackers.webhook import WebhookRequest
from . import attempt
from .attempt import (
    AttemptBegan,
    AttemptEnded,
    AttemptEvent,
    AttemptInput,
    DeliveryStep,
    RecipientProgress,
    SignedEvent,
)
from .messages import Message, in_one_part

# For the whole attempt, however slowly the receiver answers.
TIMEOUT_SECONDS = 15
STARTUP_SECONDS = 10
# An attempt on GitHub makes several requests, each of which GitHub ends after ten seconds.
GITHUB_SECONDS = 30

# What one attempt sends. None is a heartbeat.
Payload = Message | WebhookRequest | GitHubRequest | None


class DeliveryResult(NamedTuple):
    """The result of one attempt to send. With no `error`, nothing is left to send."""

    error: str = ""  # It holds no part of the URL.
    reached: tuple[str, ...] = ()  # The recipients that have the message or may have it, as hashes.
    unanswered: bool = False  # Some recipient got the request and gave no answer.
    erred: bool = False  # Some recipient got the request and answered with an error of its own.
    wait_seconds: float = 0  # The pause that the receiver asks for.
    final: bool = False  # The error is one that no further attempt can mend.
    issue: Post | None = None  # The issue that GitHub has for the finding.

    @property
    def problem(self) -> str:
        """Say why the message is not known to have arrived, or return "" if it has."""
        if self.unanswered and not self.error:
            return "the receiver gave no answer in time, but may have it"
        return self.error


def deliver(destination: str, message: Payload, reached: Sequence[str] = ()) -> DeliveryResult:
    """Send to each recipient that is not in `reached`."""
    try:
        if isinstance(message, GitHubRequest):
            return _ask_github(message)
        job = AttemptInput(expand(destination), None, list(reached), TIMEOUT_SECONDS)
        if isinstance(message, WebhookRequest):
            job.event = SignedEvent(message.id, message.body, signing_keys(message.secret))
        elif message:
            job.message = _fitted(message, job.url)
        return result_of(msgspec.json.Decoder(AttemptEvent).decode_lines(_run_child(attempt, job)))
    except InputError as error:
        return DeliveryResult(str(error))
    except Exception as error:
        return DeliveryResult(f"it could not be sent ({type(error).__name__})")


def _fitted(message: Message, url: str) -> dict[str, Any]:
    """Return the arguments of Apprise's `notify` for the service that the URL names."""
    import apprise

    service = apprise.Apprise.instantiate(url)
    if not service:
        raise InputError("it is not an Apprise URL")
    return in_one_part(message, service)


def _ask_github(request: GitHubRequest) -> DeliveryResult:
    place, secret = request.destination.github, request.destination.secret
    assert place
    job = GitHubInput(expand(place.api), place.name, expand(secret).strip(), request.task, GITHUB_SECONDS)
    output = _run_child(github_api, job)
    outcome = msgspec.json.decode(output, type=GitHubOutcome) if output else GitHubOutcome(NO_ANSWER)
    error = outcome.error.replace(job.token, secret)
    return DeliveryResult(error, wait_seconds=outcome.wait_seconds, final=outcome.final, issue=outcome.issue)


def _run_child(module: ModuleType, job: AttemptInput | GitHubInput) -> bytes:
    """Return all that the child wrote before it ended, or was ended."""
    try:
        return subprocess.run(
            [sys.executable, "-P", "-m", module.__name__],
            input=msgspec.json.encode(job),
            capture_output=True,
            timeout=STARTUP_SECONDS + job.seconds,
            start_new_session=True,  # So that Ctrl-C does not end it in mid-send.
        ).stdout
    except subprocess.TimeoutExpired as expired:
        return expired.stdout or b""


def result_of(events: Sequence[AttemptEvent]) -> DeliveryResult:
    """Work out the result of an attempt from its events, which stop short if it was ended."""
    recipients, ended, latest = 0, None, None
    steps: dict[str, DeliveryStep] = {}
    for event in events:
        match event:
            case AttemptBegan():
                recipients = event.recipients
            case RecipientProgress():
                steps[event.recipient], latest = event.step, event
            case AttemptEnded():
                ended = event
    if ended and not ended.error:
        return DeliveryResult(reached=tuple(steps))
    if not ended and latest and latest.step is DeliveryStep.ANSWERED:
        steps[latest.recipient] = DeliveryStep.SENT  # Its answer began well, and never ended.
    reached = tuple(
        name for name, step in steps.items() if step in (DeliveryStep.SENT, DeliveryStep.ACCEPTED)
    )
    unanswered = DeliveryStep.SENT in steps.values()
    if not recipients:
        error = ended.error if ended else "the process that sends it did not start"
    elif recipients == 1 and unanswered:
        error = ""
    elif latest and latest.status:
        error = f"the receiver answered with status {latest.status}"
    else:
        error = ended.error if ended else f"the receiver could not be reached in {TIMEOUT_SECONDS} seconds"
    erred, wait = DeliveryStep.ERRED in steps.values(), ended.retry_after if ended else 0
    return DeliveryResult(error, reached, unanswered, erred, wait)
