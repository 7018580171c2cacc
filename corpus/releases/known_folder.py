"""Writes the farm's findings as the folder that `--known` reads."""

import re
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy.orm import Session

from ...engine.errors import InputError
from ...hunting.known import RECORDS
from .manifest import MANIFEST, Selection
from .packing import write_folder
from .snapshot import Snapshot
from .unpacking import visible_files

_OURS = re.compile(rf"({RECORDS}|witnesses/[0-9a-f]{{12}})/[0-9a-f]{{12}}\.json")


def write_known(session: Session, folder: Path, selection: Selection) -> int:
    """Returns the number of findings. An earlier export there is replaced, and other files are left."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder}: it holds a release, which must not change. Name another folder.")
    snapshot, findings = Snapshot(session, selection), 0

    def files() -> Iterator[tuple[str, bytes]]:
        nonlocal findings
        for path, data in snapshot.finding_files():
            findings += path.startswith(f"{RECORDS}/")
            yield path, data

    write_folder(folder, files(), list(filter(_OURS.fullmatch, visible_files(folder))))
    return findings
