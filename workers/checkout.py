"""Fetches a user's repository, checks out one commit of it, and runs its prepare command once."""

import logging
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..coordinator.campaigns.variables import expand, value_of
from ..corpus.plan import Source
from ..engine.errors import InputError
from ..engine.model.bundle import short_hash
from ..toolbox.installs import lock_of, locked
from ..toolbox.processes import ProgramError, git, run
from ..toolbox.settings import settings

log = logging.getLogger(__name__)

PREPARE_SECONDS = 3600
UNUSED_SECONDS = 2 * 86400
SUBJECT_LENGTH = 100
_PREPARED = ".git/counterfarm-prepared"
_WANTED = "refs/counterfarm/wanted"
# What it takes to find programs and download packages. The rest of a worker's environment may hold secrets.
_BASICS = re.compile(
    r"PATH|HOME|USER|TMPDIR|TZ|LANG|LC_\w+|(DY)?LD_LIBRARY_PATH|PYTHONPATH|VIRTUAL_ENV|\w+_proxy"
    r"|SSL_CERT_\w+|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(PIP|UV|NPM_CONFIG|CONDA|MAMBA|CARGO|RUSTUP)_\w+",
    re.IGNORECASE,
)


class BuildError(InputError):
    """The repository could not be fetched or prepared."""


def build_environment(source: Source) -> dict[str, str]:
    """Return the variables that a user's build may see: the basic ones, and those that its campaign lists."""
    basics = {name: value for name, value in os.environ.items() if _BASICS.fullmatch(name)}
    return basics | {name: value_of(name) for name in source.variables}


def _commit_named(folder: Path, name: str) -> str:
    """Return the commit that a name stands for, or "" if the repository has none."""
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except ProgramError:
        return ""


def _fetch(mirror: Path, source: Source, revision: str) -> str:
    """Update the mirror, and return the revision's commit.

    The URL is never saved, since it may hold a token.
    """
    mirror.mkdir(exist_ok=True)
    git(mirror, "init", "--quiet", "--bare")
    fetch = ("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", expand(source.repository))
    branches_and_tags = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
    git(mirror, *fetch, *branches_and_tags, failure="the repository could not be fetched")
    try:
        git(mirror, *fetch, f"+{revision}:{_WANTED}")
    except ProgramError:
        commit = _commit_named(mirror, revision)  # A server sends no commit by its first digits.
    else:
        commit = _commit_named(mirror, _WANTED)
    if not commit:
        raise BuildError(f'the repository has no branch, tag or commit "{revision}".')
    return commit


@contextmanager
def _checkouts() -> Iterator[Path]:
    """Give the folder of all checkouts, and word what goes wrong in it."""
    root = settings().home / "checkouts"
    try:
        yield root
    except ProgramError as error:
        raise BuildError(str(error)) from error
    except OSError as error:
        raise InputError(f"cannot keep a checkout in {root}: {error.strerror}.") from error


@contextmanager
def _mirror(source: Source, *commits: str) -> Iterator[Path]:
    """Lock the repository's mirror, which has at least these commits."""
    with _checkouts() as root:
        mirror = root / f"{short_hash(source.repository)}.git"
        with locked(mirror):
            for commit in commits:
                if not (mirror.exists() and _commit_named(mirror, commit)):
                    _fetch(mirror, source, commit)
            yield mirror


def commit_of(source: Source, revision: str) -> str:
    """Return the commit that a branch, a tag or a commit's first digits name now."""
    with _mirror(source) as mirror:
        return _fetch(mirror, source, revision)


def commits_between(source: Source, older: str, newer: str) -> list[str]:
    """Return `newer` and its first parents, as far back as `older` lacks them. The oldest comes first."""
    with _mirror(source, older, newer) as mirror:
        return git(mirror, "rev-list", "--first-parent", "--reverse", newer, f"^{older}").split()


def parents_of(source: Source, commit: str) -> list[str]:
    with _mirror(source, commit) as mirror:
        return git(mirror, "rev-parse", f"{commit}^@").split()


def subject_of(source: Source, commit: str) -> str:
    with _mirror(source, commit) as mirror:
        subject = git(mirror, "rev-list", "--max-count=1", "--no-commit-header", "--format=%s", commit)
    return subject[:SUBJECT_LENGTH]


def check_out(source: Source, commit: str) -> tuple[Path, str]:
    """Return the prepared folder and its commit. If `commit` is "", the source's ref is looked up anew."""
    commit = commit or commit_of(source, source.ref)
    with _checkouts() as root:
        tree = root / f"{commit[:12]}-{short_hash([source.repository, source.prepare, source.variables])}"
        with locked(tree):
            if not (tree / _PREPARED).exists():
                _remove_unused(root)
                _prepare(source, tree, commit)
            (tree / _PREPARED).touch()
    return tree, commit


def _prepare(source: Source, tree: Path, commit: str) -> None:
    environment = build_environment(source)
    shutil.rmtree(tree, ignore_errors=True)
    with _mirror(source, commit) as mirror:
        # An alert's replay line needs the commit even after its branch has been rewritten.
        git(mirror, "update-ref", f"refs/counterfarm/built/{commit}", commit)
        git(mirror, "clone", "--quiet", "--no-checkout", mirror, tree)
    git(tree, "checkout", "--quiet", "--detach", commit)
    if source.prepare:
        log.info("preparing commit %s", commit[:12])
        failure = f"the prepare command failed at commit {commit[:12]}"
        command = ["/bin/sh", "-ec", source.prepare]
        run(command, failure=failure, seconds=PREPARE_SECONDS, cwd=tree, env=environment)


def _remove_unused(root: Path) -> None:
    for tree in root.glob("[!.]*-*"):
        with suppress(OSError), locked(tree, wait=False):
            used = tree / _PREPARED if (tree / _PREPARED).exists() else tree
            if time.time() - used.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(tree)
                lock_of(tree).unlink()


def commit_in(version: str) -> str:
    """Return the commit that a build's version begins with, or ""."""
    found = re.match(r"[0-9a-f]{12}(?=\+|$)", version)
    return found[0] if found else ""


def earlier_builds(folder: Path, commit: str, versions: Iterable[str]) -> list[str] | None:
    """Return those versions whose commit or tag is in the history of `commit`.

    Return None if `folder` is not in a repository that has that commit.
    """
    if not (commit and _commit_named(folder, commit)):
        return None
    tags = {tag.removeprefix("v") for tag in git(folder, "tag", "--merged", commit).split()}
    history = {each[:12] for each in git(folder, "rev-list", commit).split()}
    return [version for version in versions if version in tags or commit_in(version) in history]
