"""The adapters for an SQLite-compatible engine that is built as a shared library or as a shell."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from ...engine.errors import InputError
from ...engine.model.observation import Observation, Outcome
from ...engine.model.system import SystemInfo
from ...engine.model.trace import Plan
from ...toolbox.builds import LocalBuild, local_build
from ...toolbox.files import file_sha256
from ..process.child import Launch
from ..process.environment import bare_environment
from ..registry.spec import Spec
from .base import HostedSqlAdapter, python_host
from .native_statements import reason_to_withhold
from .transactions import Withheld


def _with_files(build: LocalBuild, files: Iterable[str]) -> LocalBuild:
    """Return a build whose hash also covers the files that it loads, since its engine may be in those."""
    others = sorted({file_sha256(Path(file)) for file in files if Path(file) != build.path})
    digest = hashlib.sha256(" ".join([build.content_hash, *others]).encode()).hexdigest()
    return replace(build, content_hash=f"files-sha256:{digest}") if others else build


class NativeBuild(HostedSqlAdapter):
    """A file that a maintainer has built. What it accepts is learned by probing."""

    kind: ClassVar[str]  # The key under which the driver is told its path.

    def __init__(self, spec: Spec, slot: int) -> None:
        super().__init__(spec, slot)
        file = self.file_of(spec)
        build = local_build(file)
        self.start(slot, Launch(python_host("native_driver"), bare_environment()), **{self.kind: str(file)})
        build = _with_files(build, self.supervisor.greeting.details["files"])
        # Findings stay with an engine when its folder changes, or the number in `libengine.so.1`.
        name = file.name.partition(".")[0] or file.name
        label, hashes = f"{name} {build.version}", {name: build.content_hash}
        self.info = SystemInfo(f"{spec.name}:{name}", build.version, str(spec), label, hashes)
        self.abilities = self.probed()

    @classmethod
    def file_of(cls, spec: Spec) -> Path:
        file = Path(os.path.expanduser(spec.address))  # noqa: PTH111  Path's own raises for an unknown user.
        if not os.path.isfile(file):  # noqa: PTH113  Path's own raises for text too long to name a file.
            raise InputError(
                f"{spec}: {spec.address} is not a file. Build the {cls.kind}, and give its path,"
                f" as in {spec.entry.example}."
            )
        return file.absolute()

    @classmethod
    def pin(cls, spec: Spec) -> Spec:
        cls.file_of(spec)
        return spec

    def unsafe(self, plan: Plan, statements: list[str]) -> Withheld:
        reasons = (reason_to_withhold(statement, shell=self.kind == "shell") for statement in statements)
        return {at: Observation(Outcome.UNSUPPORTED, message=why) for at, why in enumerate(reasons) if why}


class Library(NativeBuild):
    """A shared library with the sqlite3 C API."""

    kind = "library"


class Shell(NativeBuild):
    """A program that behaves like `sqlite3`. A name without a slash is looked up on PATH."""

    kind = "shell"

    @classmethod
    def file_of(cls, spec: Spec) -> Path:
        found = "/" not in spec.address and shutil.which(spec.address)
        file = Path(found).absolute() if found else super().file_of(spec)
        if not os.access(file, os.X_OK):
            raise InputError(f"{spec}: cannot run {spec.address}. Run chmod +x {spec.address}.")
        return file
