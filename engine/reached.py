"""The features that a search has reached, in a form small enough to go with every lease."""

from collections.abc import Iterable
from zlib import crc32

# A night's features fill a tenth of the bits, so about as many new ones pass for reached.
_BYTES = 32 * 1024


def _place(feature: str) -> tuple[int, int]:
    number = crc32(feature.encode())
    return (number >> 3) % _BYTES, 1 << (number & 7)


def with_features(reached: bytes, features: Iterable[str]) -> bytes:
    bits = bytearray(reached or _BYTES)
    for index, bit in map(_place, features):
        bits[index] |= bit
    return bytes(bits)


def count_unreached(reached: bytes, features: Iterable[str]) -> int:
    return sum(not (reached and reached[index] & bit) for index, bit in map(_place, features))
