"""The cache: one folder per installed thing, filled once, whoever asks and however many ask at a time."""

import contextlib
import fcntl
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from ..engine.errors import InputError
from .settings import settings

RECEIPT = "counterfarm-receipt.json"

notices = logging.getLogger("counterfarm")


class OfflineError(InputError):
    """Something has to be downloaded, and downloads are forbidden."""


class Receipt(msgspec.Struct, frozen=True):
    """Written last, so a folder without one is an interrupted install. Its mtime is the last use."""

    name: str
    hashes: dict[str, str]
    format: int = 1


def require_downloads(purpose: str) -> None:
    if settings().offline:
        raise OfflineError(
            f"{purpose} needs a download, and downloads are off. "
            "Install versions beforehand with counterfarm cache fetch."
        )


def lock_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Hold the right to change a folder. Without `wait`, raises BlockingIOError if another has it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_of(folder).open("a") as lock:
        fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield


def mark_used(folder: Path) -> None:
    with contextlib.suppress(OSError):  # It has no receipt, or the cache is read-only.
        os.utime(folder / RECEIPT)


def read_receipt(folder: Path) -> Receipt | None:
    try:
        return msgspec.json.decode((folder / RECEIPT).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def _usable(folder: Path, program: str) -> Receipt | None:
    mark_used(folder)
    # An environment's interpreter is a link, which dangles once that Python has been removed.
    return read_receipt(folder) if (folder / program).exists() else None


def install_once(folder: Path, name: str, program: str, fill: Callable[[], dict[str, str]]) -> Receipt:
    """`fill` creates `folder`, with `program` in it, and returns the hashes of what it installed."""
    if receipt := _usable(folder, program):
        return receipt
    require_downloads(f"installing {name}")
    try:
        with locked(folder):
            return _usable(folder, program) or _install(folder, name, fill)
    except OSError as error:
        raise InputError(
            f"cannot install {name} in {folder.parent}: {error.strerror}. "
            "Set COUNTERFARM_CACHE to a folder that you can write to."
        ) from error


def _install(folder: Path, name: str, fill: Callable[[], dict[str, str]]) -> Receipt:
    notices.info("Installing %s into %s", name, folder)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        receipt = Receipt(name, fill())
        (folder / RECEIPT).write_bytes(msgspec.json.encode(receipt))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return receipt
