"""Checks a campaign's cron schedule, and works out when it runs next."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ...engine.errors import InputError, choose_from

_CRON_FIELDS = 5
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


def check_schedule(schedule: str) -> str:
    """Return the schedule in lower case with single spaces, or raise InputError if it is not valid."""
    schedule = " ".join(schedule.lower().split())
    fields = len(schedule.split())
    # cronsim would read the first of six as seconds, where other tools read the last as a year or a command.
    if fields > _CRON_FIELDS:
        raise InputError(
            f'bad schedule "{schedule}": it has {fields} fields. Write five cron fields, as "0 2 * * *":'
            " minute, hour, day of the month, month and day of the week."
        )
    try:
        next_run(schedule, "UTC", datetime.now(UTC))
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes"
        hint = ' Write five cron fields, as "0 2 * * *", or @daily.'
        if schedule.startswith("@") or fields == 1:
            hint += choose_from(schedule, _NAMED)
        raise InputError(f'bad schedule "{schedule}": {cause}.{hint}') from error
    return schedule


def _moment(clock: datetime, zone: ZoneInfo) -> datetime:
    """Return the first moment at which the zone's clocks show this time or, if they skip it, a later one."""
    while True:
        moment = clock.replace(tzinfo=zone, fold=0).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == clock:
            return moment
        clock += timedelta(minutes=1)


def next_run(schedule: str, timezone: str, after: datetime) -> datetime | None:
    """Return the next time that is due. A time that the clocks skip or repeat comes exactly once."""
    if not schedule:
        return None
    zone = ZoneInfo(timezone)
    # cronsim gets no zone, because with one it skips and repeats the times of a line that starts with a star.
    clocks = CronSim(_NAMED.get(schedule, schedule), after.astimezone(zone).replace(tzinfo=None))
    moments = (_moment(clock, zone) for clock in clocks)
    # From within a repeated hour, the first answers are of that hour's first passing.
    return next(moment for moment in moments if moment > after)
