"""Hands one message to its destination."""

from ...engine.errors import InputError
from ..variables import expand
from .messages import Message

TIMEOUT_SECONDS = 15


def deliver(destination: str, message: Message | None) -> str:
    """Returns why it failed, in words that hold no part of the URL, or "". No message means a heartbeat."""
    try:
        url = expand(destination)
        return _notify(url, message) if message else _call(url)
    except InputError as error:
        return str(error)
    except Exception as error:
        return f"the receiver could not be reached ({type(error).__name__})"


def _call(url: str) -> str:
    import httpx

    answer = httpx.get(url, timeout=TIMEOUT_SECONDS, follow_redirects=True)
    return "" if answer.is_success else f"the receiver answered with status {answer.status_code}"


def _notify(url: str, message: Message) -> str:
    import apprise

    service = apprise.Apprise.instantiate(url)
    if not service:
        return "it is not an Apprise URL"
    # A service that has a length limit must not cut ids off a digest.
    if "overflow=" not in url:
        service.overflow_mode = apprise.OverflowMode.SPLIT
    # Given as text, it is escaped for the services that read Markdown or HTML.
    result = apprise.Apprise(service).notify(
        message.body, message.title, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS
    )
    return "" if result else "the receiver could not be reached, or refused the message"
