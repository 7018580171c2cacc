"""Opens a release from a folder or an archive that anyone may have made."""

import gzip
import hashlib
import io
import os
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from ...engine.bundle import MAX_BUNDLE_BYTES
from ...engine.errors import InputError
from .contents import Contents
from .manifest import MANIFEST, MAX_FILES, MAX_MANIFEST_BYTES

PUBLIC = Path(__file__).parent / "public.tar.gz"

# Real releases pack to between a tenth and a fortieth. A run of zeros packs to a thousandth.
MAX_EXPANSION = 200
_GZIP_MAGIC = b"\x1f\x8b"
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def visible_files(folder: Path) -> Iterator[str]:
    """Paths inside a folder, leaving out what git, editors and file managers hide there."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        shown = (name for name in (*names, *links) if not name.startswith("."))
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in shown)


def _limit(path: str) -> int:
    return MAX_MANIFEST_BYTES if PurePosixPath(path).name == MANIFEST else MAX_BUNDLE_BYTES


def _read_inside(folder: Path, path: str, name: str) -> bytes:
    try:
        status = (folder / path).lstat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{name}: {path} is a link or a folder, where a release holds a plain file.")
        if status.st_size > _limit(path):
            raise InputError(f"{name}: {path} is larger than the limit of {_limit(path) >> 20} MiB.")
        return (folder / path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"{name}: {path} is missing.") from None
    except OSError as error:
        raise InputError(f"{name}: {path}: {error.strerror}.") from error


class FolderRelease(Contents):
    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        super().__init__(name, _read_inside(folder, MANIFEST, name))

    def _fetch(self, path: str) -> bytes:
        return _read_inside(self._folder, path, self.name)

    def verify(self) -> None:
        # A link to a folder is never listed, so this also keeps every read inside.
        if extra := set(visible_files(self._folder)) - {MANIFEST, *self.manifest.files}:
            raise InputError(f"{self.name}: {min(extra)!r} is not in the manifest.")
        super().verify()


class _Allowance(io.RawIOBase):
    """Reads from `stream` until the archive has unpacked to more than its size can explain."""

    def __init__(self, archive: Path, stream: IO[bytes] | gzip.GzipFile) -> None:
        self.stream = stream
        self._archive = archive
        self._left = max(MAX_MANIFEST_BYTES, MAX_EXPANSION * archive.stat().st_size)

    def read(self, size: int = -1) -> bytes:
        data = self.stream.read(size)
        self._left -= len(data)
        if self._left < 0:
            raise InputError(f"{self._archive}: unpacks to more than {MAX_EXPANSION} times its size.")
        return data


def _not_plain(archive: Path, path: str) -> InputError:
    return InputError(f"{archive}: {path!r} is a link or a device, where a release holds plain files.")


def _zip_members(archive: Path, file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    allowance = _Allowance(archive, file)
    with zipfile.ZipFile(file) as members:
        for member in members.infolist():
            if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise _not_plain(archive, member.filename)
            if not member.is_dir():
                with members.open(member) as allowance.stream:
                    yield member.filename, allowance.read(_limit(member.filename) + 1)


def _tar_members(archive: Path, file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    packed = file.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    file.seek(0)
    allowance = _Allowance(archive, gzip.GzipFile(fileobj=file) if packed else file)
    with tarfile.open(fileobj=allowance, mode="r|") as members:
        for member in members:
            if member.isreg() and not member.issparse() and (content := members.extractfile(member)):
                yield member.name, content.read(_limit(member.name) + 1)
            elif not member.isdir():
                raise _not_plain(archive, member.name)
    # Gzip checks its own sum only at the very end.
    while allowance.read(io.DEFAULT_BUFFER_SIZE):
        pass


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files are written, by this code, so no name or link can reach outside `folder`."""
    try:
        with archive.open("rb") as file:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            for count, (name, data) in enumerate((_zip_members if is_zip else _tar_members)(archive, file)):
                path = PurePosixPath(name)
                if path.is_absolute() or ".." in path.parts or "\\" in name:
                    raise InputError(f"{archive}: the path {name[:200]!r} leaves the archive.")
                if count > MAX_FILES:
                    raise InputError(f"{archive}: holds more than the limit of {MAX_FILES:,} files.")
                if len(data) > _limit(name):
                    raise InputError(f"{archive}: {name!r} is over the limit of {_limit(name) >> 20} MiB.")
                if (folder / path).exists():
                    raise InputError(f"{archive}: holds {name!r} twice.")
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(data)
    except _DAMAGE as error:
        raise InputError(f"{archive}: cannot be read as a tar or zip archive: {error}.") from error


def _root(folder: Path, name: str) -> Path:
    """Where the manifest is: at the top, or in the one folder that an archive unpacks to."""
    if os.path.lexists(folder / MANIFEST):
        return folder
    # macOS adds the second when it zips a folder.
    entries = [each for each in folder.iterdir() if not each.name.startswith((".", "__MACOSX"))]
    roots = [entry for entry in entries if (entry / MANIFEST).exists()]
    if not roots:
        raise InputError(f"{name}: not a release: it has no {MANIFEST}.")
    if len(entries) > 1:
        raise InputError(f"{name}: holds more than the one release in {roots[0].name!r}.")
    return roots[0]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def open_release(place: Path, name: str = "") -> Iterator[FolderRelease]:
    """The release in a folder or an archive, verified."""
    name = name or str(place)
    with ExitStack() as stack:
        if not (place.is_dir() or place.is_file()):
            cure = " Make it with make public-release." if place == PUBLIC else ""
            raise InputError(f"{name}: no such folder or archive.{cure}")
        folder = place
        if place.is_file():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="counterfarm-release-")))
            _unpack(place, folder)
        release = FolderRelease(_root(folder, name), name)
        release.verify()
        yield release
