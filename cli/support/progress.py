"""Shows a hunt as it goes, on stderr, and lets Ctrl-C end it in good order."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.text import Text

from ...engine.wording import counted
from ...hunting.hunt import HuntResult
from ...hunting.store import WitnessFolder
from ...reports.text.display import printable, show_sides
from .output import err

# A log gets a line this often; a terminal has one line that is redrawn.
_LOG_SECONDS = 10
_SAVE_SECONDS = 1


@contextmanager
def catching_interrupts() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether Ctrl-C or SIGTERM has come. Only a second one raises."""
    caught = False

    def catch(number: int, frame: object) -> None:
        nonlocal caught
        if caught:
            raise KeyboardInterrupt
        caught = True

    earlier = {number: signal.signal(number, catch) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: caught
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class HuntProgress:
    """A hunt's progress callback. It announces and saves each new finding, and shows running totals."""

    def __init__(self, store: WitnessFolder) -> None:
        self._store = store
        self._live = Live(console=err, transient=True, auto_refresh=False, redirect_stdout=False)
        self._announced: set[str] = set()
        self._started: float | None = None
        self._saved_at = self._logged_at = 0.0

    def __call__(self, result: HuntResult) -> None:
        now = time.monotonic()
        if self._started is None:
            self._started = self._logged_at = now
            sides = show_sides(result.reference, result.target)
            contracts = counted(len(result.contracts), "contract")
            err.print(f"Hunting {sides} under {contracts}, from seed {result.first_seed}.")
            if err.is_terminal:
                self._live.start()
        elif now - self._saved_at >= _SAVE_SECONDS:
            self._saved_at = now
            self._announce(result)
            self._show(result, now - self._started, now)

    def _announce(self, result: HuntResult) -> None:
        self._store.save_best(result.report)
        for best, *_ in result.report.findings().values():
            fingerprint = best.brief.fingerprint
            if fingerprint.identity not in self._announced:
                self._announced.add(fingerprint.identity)
                err.print(f"  found {fingerprint.identity}  {printable(fingerprint.title)}")

    def _show(self, result: HuntResult, elapsed: float, now: float) -> None:
        total = result.report.total
        counts = [counted(total.traces, "trace"), counted(total.operations, "operation")]
        if states := result.report.coverage:
            counts.append(f"{counted(states, 'coverage state')} reached")
        line = f"  {elapsed:.0f} s: {', '.join(counts)}, {counted(len(self._announced), 'finding')}"
        if err.is_terminal:
            self._live.update(Text(line, "dim"), refresh=True)
        elif now - self._logged_at >= _LOG_SECONDS:
            self._logged_at = now
            err.print(line)

    def close(self) -> None:
        self._live.stop()
