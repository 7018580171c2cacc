"""The arguments with which commands name a release, or select a part of the corpus."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ...corpus.releases.contents import Contents
from ...corpus.releases.unpacking import PUBLIC, open_release
from ...engine.errors import InputError
from ...toolbox.files import file_sha256

NAMING = "A folder or an archive, `public`, or a number or `latest` where a farm is running."
ReleaseArgument = Annotated[str, typer.Argument(metavar="RELEASE", help=NAMING)]
TargetFilter = Annotated[
    list[str] | None,
    typer.Option("--target", metavar="SPEC", help="Only this engine, or version; may repeat."),
]
ContractFilter = Annotated[
    list[str] | None, typer.Option("--contract", metavar="NAME", help="Only this contract; may repeat.")
]
StateFilter = Annotated[
    list[str] | None, typer.Option("--state", metavar="NAME", help="Only findings in this state; may repeat.")
]
FoundInFilter = Annotated[
    list[str] | None,
    typer.Option("--found-in", metavar="ENGINE", help="Only the findings of this engine; may repeat."),
]
FindingFilter = Annotated[
    list[str] | None, typer.Option("--finding", metavar="ID", help="Only this finding; may repeat.")
]
Sha256Option = Annotated[
    str | None,
    typer.Option("--sha256", metavar="HASH", help="Refuse any release but this: its hash, or its archive's."),
]


@contextmanager
def _from_farm(name: str) -> Iterator[Contents]:
    from ...corpus.database import open_farm
    from ...corpus.releases.stored import StoredRelease, last_number

    with open_farm() as session:
        if not last_number(session):
            raise InputError("this farm has no release yet. Make one with counterfarm corpus release.")
        yield StoredRelease(session, int(name) if name.isdigit() else last_number(session))


@contextmanager
def open_named(name: str, sha256: str | None = None) -> Iterator[Contents]:
    """Open the release that an argument names, and check its hash if one is given.

    `public`, `latest` and numbers are never taken as folders. Write ./public for the folder.
    """
    wanted = None if sha256 is None else sha256.strip().lower().removeprefix("sha256:")
    if wanted is not None and not re.fullmatch(r"[0-9a-f]{64}", wanted):
        raise InputError("--sha256: a hash is 64 hex digits.")
    place = PUBLIC if name.lower() == "public" else Path(name)
    in_farm = re.fullmatch(r"[0-9]{1,18}|latest", name.lower())
    with _from_farm(name) if in_farm else open_release(place, name) as release:
        if wanted and wanted != release.sha256 and not (place.is_file() and wanted == file_sha256(place)):
            raise InputError(f"{name}: its SHA-256 is {release.sha256}, not the {wanted} that was asked for.")
        yield release
