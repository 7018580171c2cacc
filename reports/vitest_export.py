"""A witness as a Vitest file that needs only the target's own package."""

from collections.abc import Callable

from ..engine.bundle import Bundle
from .vitest_sync import sync_test
from .witness_text import target_of

# By the adapter's name in the target's spec. Any other adapter is asked for its `test_script`.
WRITERS: dict[str, Callable[[Bundle], str]] = {}


def write_vitest(bundle: Bundle) -> str:
    return WRITERS.get(target_of(bundle).name, sync_test)(bundle)
