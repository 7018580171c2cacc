"""When a campaign runs next."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from ..engine.errors import InputError, did_you_mean

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@nightly": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def check_timezone(name: str) -> str:
    """The zone's own spelling."""
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.strip().lower() not in zones:
        hint = did_you_mean(name, zones.values()) or " Write it as Europe/Berlin or UTC."
        raise InputError(f'unknown time zone "{name}".{hint}')
    return zones[name.strip().lower()]


def check_schedule(schedule: str) -> str:
    """The schedule in its tidy form."""
    schedule = " ".join(schedule.lower().split())
    try:
        next_run(schedule, "UTC", datetime.now(UTC))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes"
        hint = did_you_mean(schedule, _NAMED) or ' Write five cron fields, as "0 2 * * *", or @daily.'
        raise InputError(f'bad schedule "{schedule}": {cause}.{hint}') from error
    return schedule


def next_run(schedule: str, timezone: str, after: datetime) -> datetime | None:
    """cronsim follows Debian's cron: a time that the clocks skip or repeat still comes exactly once."""
    if not schedule:
        return None
    local = after.astimezone(ZoneInfo(timezone))
    times = (time.astimezone(UTC) for time in CronSim(_NAMED.get(schedule, schedule), local))
    # From within a repeated hour, cronsim can answer with that hour's first passing.
    return next(time for time in times if time > after)
