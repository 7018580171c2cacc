"""Finds the tests that a change adds or alters, in their own text or in a fixture that they name."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path, PurePosixPath

from .layout import CODE, Layout, source_of
from .outline import Outline
from .repository import Repository


class Touch(StrEnum):
    """How the change touched a test."""

    WRITTEN = "added or altered"
    MOVED = "moved"
    FIXTURE = "fixture altered"
    UNALTERED = "unaltered"
    UNKNOWN = "unknown"


def mentions(text: str, names: Iterable[str]) -> bool:
    return any(name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)


def _with_users(names: set[str], definitions: list[tuple[str, str]]) -> set[str]:
    """The names, and those of the definitions that depend on them."""
    names, fresh = set(names), names
    while fresh := {name for name, text in definitions if name not in names and mentions(text, fresh)}:
        names |= fresh
    return names


class Selection:
    """`tree` holds head. `files` are the test files to run; `travelling` is all that base takes from it."""

    def __init__(self, repository: Repository, fork: str, head: str, tree: Path, layout: Layout) -> None:
        self._repository, self._fork, self._tree = repository, fork, tree
        self.changes = repository.changes(fork, head)
        self._before = {change.after: change.before for change in self.changes if change.after}
        self._read: dict[str, tuple[Outline, set[str], set[str]]] = {}
        self.travelling = [path for path in self._before if layout.travels(path) and (tree / path).is_file()]
        self.removed = [
            change.before
            for change in self.changes
            if change.before not in ("", change.after) and layout.travels(change.before)
            if not change.after or layout.travels(change.after)
        ]
        self.files = [path for path in self.travelling if layout.holds_tests(tree, path)]
        self._fixture_names: set[str] = set()
        if fixtures := [path for path in self.travelling if path not in self.files]:
            self._follow(fixtures, [path for path in repository.files(head) if layout.travels(path)], layout)

    def _follow(self, fixtures: list[str], travellers: list[str], layout: Layout) -> None:
        """Add the test files that use the changed fixtures, directly or through others."""
        sources = {path: source_of(self._tree / path) for path in travellers if path.endswith(CODE)}
        tests = {path for path in sources if layout.holds_tests(self._tree, path)}
        names: set[str] = set()
        for path in map(PurePosixPath, fixtures):
            if path.suffix in CODE:
                names |= self._redefined(str(path))
            else:  # A test names its data by the file, or by the folder that it lists.
                choices = (path.name, path.stem, path.parent.name)
                names.update(
                    [n for n in choices if n and any(mentions(s, [n]) for s in sources.values())][:1]
                )
        shared = [
            item for path in sources.keys() - tests for item in self._outline(path).definitions().items()
        ]
        self._fixture_names = _with_users(names, shared)
        snapshots = {PurePosixPath(path).stem for path in fixtures}
        self.files += [
            path
            for path in sorted(tests.difference(self.files))
            if mentions(sources[path], self._fixture_names) or PurePosixPath(path).name in snapshots
        ]

    def _outline(self, path: str) -> Outline:
        return Outline(source_of(self._tree / path), PurePosixPath(path).suffix)

    def _old_outline(self, path: str) -> Outline:
        before = self._before.get(path, path)
        source = self._repository.text(self._fork, before) if before else ""
        return Outline(source.removeprefix("\ufeff"), PurePosixPath(path).suffix)

    def _redefined(self, path: str) -> set[str]:
        old = self._old_outline(path).definitions()
        return {name for name, text in self._outline(path).definitions().items() if old.get(name) != text}

    def touch(self, path: str, line: int) -> Touch:
        """What the change did to the test on a line. Line 0 stands for a test that cannot be placed."""
        if path not in self.files and path not in self.travelling:
            return Touch.UNALTERED
        if not line:
            return Touch.WRITTEN if path in self._before else Touch.FIXTURE
        if path not in self._read:
            outline = self._outline(path)
            names = _with_users(self._fixture_names | self._redefined(path), [*outline.definitions().items()])
            self._read[path] = outline, self._old_outline(path).statements(), names
        outline, old_statements, names = self._read[path]
        statement = outline.statement_at(line)
        if statement not in old_statements:
            return Touch.WRITTEN
        # A class changes with any of its tests, which says nothing about the others.
        if mentions(statement, names.difference(re.findall(r"^class (\w+)", statement, re.MULTILINE))):
            return Touch.FIXTURE
        return Touch.UNALTERED if self._before.get(path, path) == path else Touch.MOVED
