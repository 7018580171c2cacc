"""The time zones that a campaign can have."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from ...engine.errors import InputError, did_you_mean
from ...engine.wording import excerpt

# The database's other names are older aliases, or fixed offsets such as EST, which keep no summer time.
_AREAS = (
    "Africa",
    "America",
    "Antarctica",
    "Arctic",
    "Asia",
    "Atlantic",
    "Australia",
    "Europe",
    "Indian",
    "Pacific",
)
_EXAMPLES = 4


@cache
def _all_zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


@cache
def listed_zones() -> list[str]:
    """Return the zones to offer: UTC, and those that are named after a place."""
    return ["UTC", *sorted(zone for zone in _all_zones().values() if zone.partition("/")[0] in _AREAS)]


def _zones_using(abbreviation: str) -> list[str]:
    """Return the zones whose clocks go by this abbreviation in January or July, from their largest area."""
    seasons = [datetime(datetime.now(UTC).year, month, 1, tzinfo=UTC) for month in (1, 7)]
    using = [
        zone
        for zone in listed_zones()
        if abbreviation.upper() in (time.astimezone(ZoneInfo(zone)).tzname() for time in seasons)
    ]
    areas = [zone.partition("/")[0] for zone in using]
    return [zone for zone in using if zone.startswith(max(areas, key=areas.count))]


def _hint(name: str) -> str:
    if using := _zones_using(name):
        return f" That is an abbreviation. Name a place that uses it, such as {', '.join(using[:_EXAMPLES])}."
    city = f"/{name.lower().replace(' ', '_')}"
    if named := [zone for zone in listed_zones() if zone.lower().endswith(city)]:
        return f' Did you mean "{named[0]}"?'
    close = did_you_mean(name, listed_zones()) if "/" in name else ""
    return close or " Write it as Europe/Berlin or UTC."


def check_timezone(name: str) -> str:
    """Return the zone's official spelling, or raise InputError if there is no such zone."""
    name = name.strip()
    if name.lower() not in _all_zones():
        raise InputError(f'unknown time zone "{excerpt(name)}".{_hint(name)}')
    return _all_zones()[name.lower()]
