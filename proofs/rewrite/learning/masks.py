"""A set of cases is an integer with one bit for each, which makes the searches over sets quick."""

from collections.abc import Iterable, Iterator


def mask_of(flags: Iterable[object]) -> int:
    return int("".join("1" if flag else "0" for flag in flags)[::-1] or "0", 2)


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
