"""Keeps long-lived programs running: each is started again when it dies, and its log is kept short."""

import contextlib
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..engine.errors import InputError
from .installs import notices
from .processes import Process

# A program that cannot start must not take a core from the others, nor stay away long once it can.
LONGEST_PAUSE_SECONDS = 30.0
MAX_LOG_BYTES = 10_000_000


@dataclass
class Member:
    name: str
    log: Path
    start: Callable[[], Process]
    process: Process
    started_at: float
    pause: float = 0.0
    due_at: float | None = None


def _rotate(log: Path) -> None:
    # Copied, not renamed, because its writer keeps it open.
    with contextlib.suppress(OSError):
        if log.stat().st_size > MAX_LOG_BYTES:
            shutil.copyfile(log, log.with_suffix(".log.1"))
            log.write_bytes(b"")


class Fleet:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.members: list[Member] = []

    def add(self, name: str, log: Path, start: Callable[[], Process]) -> None:
        self.members.append(Member(name, log, start, start(), self._clock()))

    def tend(self) -> None:
        for member in self.members:
            _rotate(member.log)
            if not member.process.running:
                self._revive(member, self._clock())

    def _revive(self, member: Member, now: float) -> None:
        if member.due_at is None:
            member.process.kill()  # Whatever it left behind.
            was_settled = now - member.started_at > LONGEST_PAUSE_SECONDS
            member.pause = 0.0 if was_settled else min(2 * member.pause or 1.0, LONGEST_PAUSE_SECONDS)
            member.due_at = now + member.pause
            status = member.process.popen.returncode
            notices.warning(
                "%s ended with status %s and will restart. See %s", member.name, status, member.log
            )
        if now >= member.due_at:
            member.started_at, member.due_at = now, None
            try:
                member.process = member.start()
            except (InputError, OSError) as error:
                notices.warning("%s", error)

    def stop(self, seconds: float) -> None:
        """Ask all at once, and kill those that are still there after `seconds`."""
        for member in self.members:
            member.process.ask_to_stop()
        deadline = time.monotonic() + seconds
        for member in reversed(self.members):
            member.process.kill(after=max(0.0, deadline - time.monotonic()))
