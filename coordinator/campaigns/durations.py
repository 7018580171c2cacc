"""Reads and writes a campaign's budget, such as `2h30m`."""

import re

from ...engine.errors import InputError

MAX_BUDGET_SECONDS = 366 * 86400
UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_BY_LETTER = {unit[0]: seconds for unit, seconds in UNITS.items()}
_PART = r"(\d+(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?) *"
_MAX_LENGTH = 40  # This bounds the time that the pattern can take.
_DECIMALS = 6


def parse_duration(written: str | float) -> float:
    """Return the seconds in a duration such as `90`, `45m` or `1h 30m`."""
    text = str(written).strip().lower()
    text += "s" if text[-1:].isdigit() else ""
    if len(text) > _MAX_LENGTH or not re.fullmatch(f"(?:{_PART})+", text):
        raise InputError(f'bad budget "{written}". Write it as 90s, 45m or 1h30m.')
    parts = (float(number) * _BY_LETTER[unit[0]] for number, unit in re.findall(_PART, text))
    seconds = round(sum(parts), _DECIMALS)
    if not 0 < seconds <= MAX_BUDGET_SECONDS:
        raise InputError(f'bad budget "{written}". It must be more than nothing and at most a year.')
    return seconds


def _parts(seconds: float) -> list[tuple[str, str]]:
    """Return how many of each unit a duration has, leaving out those of which it has none."""
    parts = []
    left = round(seconds, _DECIMALS)
    for unit, length in UNITS.items():
        count, left = divmod(left, length) if length > 1 else (left, 0)
        if count:
            parts.append((f"{count:.{_DECIMALS}f}".rstrip("0").removesuffix("."), unit))
    return parts


def written_duration(seconds: float) -> str:
    """Return a duration as `parse_duration` reads it: "2h30m"."""
    return "".join(number + unit[0] for number, unit in _parts(seconds))


def spoken_duration(seconds: float) -> str:
    """Return a duration exactly, in words: "2 hours 30 minutes"."""
    return " ".join(f"{number} {unit}{'' if number == '1' else 's'}" for number, unit in _parts(seconds))
