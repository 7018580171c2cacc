"""A commit laid out in a temporary folder, where it runs its own code with the user's dependencies."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from ...toolbox.processes import Process
from .repository import Repository, without_git_variables

HOOKS = Path(__file__).parent / "hooks"
OUTPUT_TAIL_BYTES = 2000

# They would tell a runner that it is nested in another, or let a test write to the CI job's own files.
_WITHHELD = ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_", "NODE_TEST_CONTEXT", "COUNTERFARM_", "GITHUB_")


class Ending(Struct, frozen=True):
    status: int | None  # None after a time-out.
    output: str  # Only its end.


class Worktree:
    def __init__(self, repository: Repository, commit: str, root: Path, timeout: float) -> None:
        self.root = root
        self.timeout = timeout
        self._checkout = repository.root
        self._checkouts = repository.checkouts()
        self._import_roots = {root, root / "src"}
        repository.lay_out(commit, root)
        for path in map(PurePosixPath, repository.files(commit)):
            if path.name == "package.json":
                self._mirror(
                    self._checkout / path.parent / "node_modules", root / path.parent / "node_modules"
                )
        self._mirror(self._checkout / "node_modules", root / "node_modules")

    def _mirror(self, installed: Path, mirror: Path) -> None:
        """Link each installed package, but point a workspace's own packages at this commit's copy."""
        if not installed.is_dir() or mirror.exists():
            return
        mirror.mkdir()
        for entry in installed.iterdir():
            real = entry.resolve()
            if entry.name.startswith("@"):
                self._mirror(entry, mirror / entry.name)
            elif real.is_relative_to(self._checkout) and "node_modules" not in real.parts:
                (mirror / entry.name).symlink_to(self.root / real.relative_to(self._checkout))
            elif entry.name == ".bin" or not entry.name.startswith("."):  # Caches would be written through.
                (mirror / entry.name).symlink_to(real)

    def take(self, other: "Worktree", paths: Iterable[str], removed: Iterable[str]) -> None:
        """Make these files what they are in the other tree."""
        for path in removed:
            self._clear(path)
        for path in paths:
            self._clear(path)
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(other.root / path, self.root / path, follow_symlinks=False)

    def _clear(self, path: str) -> None:
        """Remove what stands in a file's way. A link goes too, since it may lead out of the tree."""
        place = self.root
        for part in PurePosixPath(path).parts:
            place /= part
            if place.is_symlink() or place.is_file():
                place.unlink()
        if place.is_dir():
            shutil.rmtree(place)

    def prefer(self, sources: Iterable[str]) -> None:
        """Import the Python packages that hold these files from here, and not from an installed copy."""
        for path in sources:
            folder = package = (self.root / path).parent
            while folder != self.root and (folder / "__init__.py").exists():
                folder = folder.parent
            if folder != package:
                self._import_roots.add(folder)

    def _environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in without_git_variables().items() if not k.startswith(_WITHHELD)}
        redirect = {"from": self._checkouts, "to": self.root, "roots": sorted(self._import_roots)}
        return inherited | {
            "CI": "1",  # Runners then compare snapshots, and never write them.
            "NO_COLOR": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(HOOKS), inherited.get("PYTHONPATH")])),
            "COUNTERFARM_REDIRECT": json.dumps(redirect, default=str),
        }

    def run(self, command: Sequence[str | Path], folder: str = "", **variables: str) -> Ending:
        with tempfile.TemporaryFile() as output:
            environment = self._environment() | variables
            process = Process(command, cwd=self.root / folder, env=environment, stdout=output, stderr=output)
            try:
                status = process.popen.wait(self.timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                process.kill()
            output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES))
            return Ending(status, output.read().decode(errors="replace"))

    def relative(self, text: str) -> str:
        """The text without this tree's temporary path, which differs from run to run."""
        return text.replace(f"file://{self.root}/", "").replace(f"{self.root}/", "")
