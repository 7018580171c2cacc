"""What templates may call: times, numbers, colours and links."""

from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import msgspec
from flask import request, url_for
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ..coordinator.campaigns.durations import UNITS, spoken_duration
from ..engine.model.value_classes import type_name
from ..engine.wording import counted
from ..reports.text.display import printable, reference_is_odd, show_observation
from . import visible

_TONES = {
    "bad": ("witnessed", "open", "new", "introduced", "regressed", "overdue", "failed", "down", "data"),
    "good": ("no_witness", "fixed", "healthy", "ok"),
    "warn": ("inconclusive", "flaky", "wrong_result", "crash"),
    "info": ("running", "accepted", "preparing", "replaying", "searching"),
}


def tone(word: str) -> str:
    """Return the colour of a state or verdict. It only ever repeats what the word says."""
    return next((name for name, words in _TONES.items() if word in words), "quiet")


def duration(seconds: float) -> str:
    """Spell a duration in the largest unit of which there are at least two, as in "90 minutes"."""
    unit, length = next((unit for unit in UNITS.items() if seconds >= 2 * unit[1]), ("second", 1))
    return counted(round(seconds / length), unit)


def _time(time: datetime, shown: str, tooltip: str) -> Markup:
    exact = f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(exact, tooltip, shown)


def _from_now(time: datetime) -> str:
    ahead = (time - datetime.now(UTC)).total_seconds()
    words = f"in {duration(ahead)}" if ahead > 0 else f"{duration(-ahead)} ago"
    return "just now" if abs(ahead) < 2 else words


def when(time: datetime, zone: str = "UTC") -> Markup:
    """Show a time as "3 hours ago" or "in 2 days", with the exact time as its tooltip."""
    return _time(time, _from_now(time), f"{time.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S %Z}")


def clock(time: datetime, zone: str) -> Markup:
    """Show a time as the zone's clocks do, as in "2027-01-01 02:00 CET"."""
    return _time(time, f"{time.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M %Z}", _from_now(time))


def sentence(text: str) -> str:
    """Capitalise an error, which begins in lower case to follow a command's "error:"."""
    return text[:1].upper() + text[1:]


def here(**changes: object) -> str:
    """Return this page's URL with some parameters changed. None removes one."""
    given = {name: list(filter(None, texts)) for name, texts in request.args.lists()}
    query = urlencode({name: value for name, value in (given | changes).items() if value}, doseq=True)
    return url_for(request.endpoint or "", **(request.view_args or {})) + f"?{query}".rstrip("?")


def asset(name: str) -> str:
    return url_for("static", filename=name)


def install(environment: Environment) -> None:
    """Set up an environment for the templates, be it the dashboard's or the recorded site's."""
    environment.undefined = StrictUndefined
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.tests["web_address"] = lambda link: link.lower().startswith(("http://", "https://"))
    environment.tests["against_reference"] = reference_is_odd
    environment.filters.update(
        answer=show_observation,
        printable=printable,
        tone=tone,
        duration=duration,
        exact_duration=spoken_duration,
        when=when,
        clock=clock,
        sentence=sentence,
        counted=counted,
        number="{:,}".format,
        words=lambda name: name.replace("_", " "),
        json=lambda data: msgspec.json.encode(data).decode(),
        visible=visible.visible,
        visible_lines=visible.visible_lines,
        visible_data=visible.visible_data,
        visible_code=visible.visible_code,
        visible_value=visible.visible_value,
        type_name=type_name,
    )
    environment.globals.update(asset=asset, here=here, product_version=version("counterfarm"))
