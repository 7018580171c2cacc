"""Writes an exported suite into a folder that may also hold the user's own files.

A list in the folder has the hash of each file that was exported. A later export replaces or removes a file
only if it still has that hash.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from ...engine.errors import InputError
from ...engine.files.documents import read_text
from ...reports.suites.cases import Suite
from ...reports.suites.template import FILE_PATH
from .manifest import MANIFEST, MAX_MANIFEST_BYTES, decode, encode, sha256_of
from .packing import Files, write_folder

SUITE_LIST = "counterfarm-suite.json"
SUITE_FORMAT = 1
_MOST_LIST_VALUES = 10_000_000  # About twenty for each witness of the largest release.


class _Listed(Struct):
    """What an export needs of the list that the one before it left."""

    files: dict[str, str]


class FolderChanges(Struct, frozen=True):
    """What became of the files of an earlier export that this one does not have."""

    removed: list[str]
    kept: list[str]  # The user has changed these.


def _hash(data: bytes) -> str:
    return sha256_of(data.replace(b"\r\n", b"\n"))  # Git may convert line endings, and that is no edit.


class SuiteFolder:
    """The folder of a suite. It is checked at once, so that a wrong one is refused before any replay."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._earlier: dict[str, str] = {}
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: it is a file, and a suite is a folder. Name another place.")
        if (folder / MANIFEST).exists() and (folder / "witnesses").is_dir():
            raise InputError(f"{folder}: it holds a release, which must not change. Name another folder.")
        if (path := folder / SUITE_LIST).exists():
            text = read_text(path, MAX_MANIFEST_BYTES)
            listed = decode(text.encode(), _Listed, str(path), _MOST_LIST_VALUES).files
            self._earlier = {name: hash for name, hash in listed.items() if FILE_PATH.fullmatch(name)}

    def _obstacle(self, path: str) -> Path | None:
        """Return a link on the way to a file, or a file that stands where a folder must."""
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            place = self._folder / parent
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                return place
        return self._folder / path if (self._folder / path).is_symlink() else None

    def _holds(self, path: str, *hashes: str | None) -> bool:
        file = self._folder / path
        return not self._obstacle(path) and file.is_file() and _hash(file.read_bytes()) in hashes

    def _check_free(self, path: str, hash: str) -> None:
        """Raise InputError if writing this file would replace anything that the user made."""
        place = self._obstacle(path) or self._folder / path
        if path.lower() == SUITE_LIST:
            raise InputError(f"{place}: that name is kept for the list of the suite's files.")
        if (place.is_symlink() or place.exists()) and not self._holds(path, hash, self._earlier.get(path)):
            whose = (
                "it was changed after its export" if path in self._earlier else "it is no part of an export"
            )
            raise InputError(f"{place}: {whose}, so nothing was written. Move it, or name another folder.")

    def write(self, files: Files, suite: Suite, about: dict[str, Any]) -> FolderChanges:
        """Write the files, then the list with `about` and `suite` in it. Without a test, change nothing."""
        hashes: dict[str, str] = {}
        changes = FolderChanges([], [])

        def checked() -> Iterator[tuple[str, bytes]]:
            for path, data in files:
                hashes[path] = _hash(data)
                self._check_free(path, hashes[path])
                yield path, data
            if not suite.tests:
                raise NoTestsError
            for path in sorted(self._earlier.keys() - hashes):
                if (self._folder / path).exists():
                    (changes.removed if self._holds(path, self._earlier[path]) else changes.kept).append(path)
            lists = {"tests": suite.tests, "left_out": suite.left_out, "files": hashes}
            yield SUITE_LIST, encode({"format": SUITE_FORMAT} | about | lists)

        # The list of files to remove is complete by the time that the last file has been made.
        write_folder(self._folder, checked(), changes.removed)
        return changes


class NoTestsError(Exception):
    """No witness became a test."""
