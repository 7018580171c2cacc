"""Turns what users type into what the commands work on."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from ...engine.errors import InputError
from ...engine.loading.bundle_file import read_bundle
from ...engine.model.bundle import Bundle

BundleArgument = Annotated[
    str, typer.Argument(metavar="BUNDLE", help="A bundle's path, or a finding's id where a farm is running.")
]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where witnesses are written.")]

DEFAULT_OUT = Path("witnesses")


def names_a_finding(place: str) -> bool:
    """Tell whether an argument is a finding's id. A file of that name comes first.

    The start of an id, which the findings commands take, is refused.
    """
    if not re.fullmatch(r"[0-9a-fA-F]{4,12}", place) or Path(place).exists():
        return False
    if len(place) < 12:
        raise InputError(
            f"{place}: there is no such file. For a finding, give all 12 digits of its id,"
            f" which counterfarm findings show {place} prints."
        )
    return True


def load_bundle(place: str | Path) -> Bundle:
    """Return the bundle at a path, or the farm's best witness of a finding."""
    if names_a_finding(str(place)):
        # The database's libraries are slow to import, and most commands never need them.
        from ...corpus.findings import best_bundle

        return best_bundle(str(place).lower())
    return read_bundle(Path(place))


def check_writable(file: Path) -> Path:
    """Refuse at the start a file that could not be written at the end."""
    nearest = next(place for place in (file, *file.absolute().parents) if place.exists())
    if nearest.is_dir() == (nearest == file) or not os.access(nearest, os.W_OK):
        raise InputError(f"{file}: a file cannot be written there.")
    return file


def parse_seeds(text: str, last: int) -> range:
    """Return the seeds that `--seeds` names: `A..B` leaves B out, and `A..` runs on to `last`."""
    found = re.fullmatch(r"\s*(\d{1,18})\s*\.\.\s*(\d{0,18})\s*", text, re.ASCII)
    if not found:
        raise InputError(f'--seeds: "{text}" is not a range. Write 0..1000, or 1000.. for no end.')
    seeds = range(int(found[1]), int(found[2] or last))
    if not seeds or seeds.stop > last:
        raise InputError(f"--seeds: {text} must end after it starts (the end is left out), and by {last}.")
    return seeds
