"""What the tests of a change prove, one test at a time."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ...engine.errors import InputError
from ..evidence import Evidence
from .attempts import Attempts
from .junit_runner import JunitCommand
from .layout import Layout
from .repository import Repository
from .results import Result, State
from .runners import Runner, assign
from .selection import Selection, Touch
from .worktree import Worktree

# A test that fails at random half the time then looks like a witness once in 1,024 proofs.
DEFAULT_REPEATS = 5
DEFAULT_TIMEOUT = 300

log = logging.getLogger("counterfarm")

_OBSTACLES = {
    State.ERROR: "could not run",
    State.SKIP: "was skipped",
    State.TIMEOUT: "timed out",
    State.FLAKY: "is flaky",
}


class Options(Struct, frozen=True, kw_only=True):
    layout: Layout = Layout()
    repeats: int = DEFAULT_REPEATS
    timeout: float = DEFAULT_TIMEOUT  # For one run of a runner, in seconds.
    python: str | None = None
    setup: str | None = None
    command: str | None = None
    reports: str | None = None


class ProvedTest(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    evidence: Evidence
    base: State
    head: State
    reason: str
    excerpt: str
    change: Touch
    file: str
    line: int


class TestsProof(Struct, frozen=True, forbid_unknown_fields=True, tag_field="proof", tag="tests"):
    base: str
    head: str
    repeats: int
    tests: tuple[ProvedTest, ...]
    taken_from_head: tuple[str, ...]  # The tests and fixtures that base ran in place of its own.


def evidence_of(base: State, head: State) -> tuple[Evidence, str]:
    if head is State.PASS and base is State.FAIL:
        return Evidence.WITNESSED, "fails on base and passes on head"
    if head is base is State.PASS:
        return Evidence.NOT_WITNESSED, "passes on both"
    if head is State.FAIL:
        return Evidence.UNPROVEN, "fails on both" if base is State.FAIL else "fails on head"
    side, state = ("base", base) if head is State.PASS else ("head", head)
    return Evidence.UNPROVEN, f"{_OBSTACLES[state]} on {side}"


def _judge(base: Result, head: Result, change: Touch) -> ProvedTest:
    evidence, reason = evidence_of(base.state, head.state)
    excerpt = base.message if head.state is State.PASS else head.message
    return ProvedTest(
        head.id, evidence, base.state, head.state, reason, excerpt, change, head.file, head.line
    )


def _judge_all(base: Attempts, head: Attempts, selection: Selection) -> list[ProvedTest]:
    tests = head.tests()
    # Where no test case can be traced to a file, nothing tells the changed ones from the rest.
    placed = any(test.file for test in tests)
    judged = [
        _judge(
            base.result(test),
            head.result(test),
            selection.touch(test.file, test.line) if placed else Touch.UNKNOWN,
        )
        for test in tests
    ]
    # A test's text may not show how it depends on the change, so one that flips is always listed.
    flipped = {State.PASS, State.FAIL}
    listed = (
        test for test in judged if test.change is not Touch.UNALTERED or {test.base, test.head} == flipped
    )
    return sorted(listed, key=lambda test: (test.file, test.line))


def _jobs(
    tree: Worktree, checkout: Path, folder: str, selection: Selection, options: Options
) -> Sequence[tuple[Runner | None, list[str]]]:
    if options.command is None:
        return assign(tree, checkout, selection.files, options.python)
    runner = JunitCommand(options.command, options.reports, folder, selection.travelling)
    return [(runner, selection.files or selection.travelling)]


def prove_tests(folder: Path, base_revision: str, head_revision: str, options: Options) -> TestsProof:
    """Commands of the user's own start in the worktrees' counterpart of `folder`."""
    repository = Repository(folder)
    base_commit, head_commit = repository.commit(base_revision), repository.commit(head_revision)
    if base_commit == head_commit:
        raise InputError(f"--base and --head are both {base_commit[:12]}. Commit the change first.")
    if repository.has_uncommitted_changes():
        log.info("The checkout has uncommitted changes, which are no part of this proof.")
    inside = str(folder.resolve().relative_to(repository.root))
    with tempfile.TemporaryDirectory(prefix="counterfarm-", ignore_cleanup_errors=True) as scratch:
        home = Path(scratch).resolve()
        head = Attempts(Worktree(repository, head_commit, home / "head" / "tree", options.timeout))
        fork = repository.fork_point(base_commit, head_commit)
        selection = Selection(repository, fork, head_commit, head.tree.root, options.layout)
        if not (selection.files or (options.command and selection.travelling)):
            return TestsProof(base_commit, head_commit, options.repeats, (), ())
        sources = [change for change in selection.changes if change.after not in selection.travelling]
        base = Attempts(
            Worktree(repository, base_commit, home / "base" / "tree", options.timeout),
            absent_files=[change.after for change in sources if change.after not in ("", change.before)],
        )
        base.tree.take(head.tree, {*selection.travelling, *selection.files}, selection.removed)
        for side in (base, head):
            side.tree.prefer(path for change in sources for path in (change.before, change.after) if path)
            (side.tree.root / inside).mkdir(parents=True, exist_ok=True)
            if options.setup:
                side.set_up(options.setup, inside)
        jobs = {side: _jobs(side.tree, repository.root, inside, selection, options) for side in (head, base)}
        log.info("Running the changed tests %d times on each commit.", options.repeats)
        # Taking turns would flatter a test that alternates, and base first one that passes once it is warm.
        for side in (*[base] * (options.repeats - 1), *[head] * options.repeats, base):
            side.run(jobs[side])
        tests = _judge_all(base, head, selection)
    return TestsProof(base_commit, head_commit, options.repeats, tuple(tests), tuple(selection.travelling))
