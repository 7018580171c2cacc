"""Runs test files again and again in one worktree, and says what each test repeatably does there."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from .results import Result, State, classify, excerpt
from .runners import Runner
from .worktree import Ending, Worktree

Run = dict[str, Result]


def last_words(ending: Ending) -> str:
    return excerpt("\n".join(ending.output.strip().splitlines()[-3:]))


class Attempts:
    def __init__(self, tree: Worktree, absent_files: Sequence[str] = ()) -> None:
        self.tree = tree
        self._absent = [PurePosixPath(path).name for path in absent_files]
        self._runs: list[Run] = []
        # Tests and files that hung or killed their runner. They are left out, so that the rest can run.
        self._lost: Run = {}
        self._unbuilt = ""

    def set_up(self, command: str, folder: str) -> None:
        ending = self.tree.run(["/bin/sh", "-c", command], folder)
        if ending.status != 0:
            self._unbuilt = f"the set-up command failed: {self.tree.relative(last_words(ending))}"

    def run(self, jobs: Sequence[tuple[Runner | None, list[str]]]) -> None:
        run: Run = {}
        for runner, files in jobs:
            if runner is None or self._unbuilt:
                reason = self._unbuilt or "no built-in runner fits this file: give --command"
                run |= {file: Result(file, "", State.ERROR, reason) for file in files}
            else:
                run |= self._run(runner, files)
        self._runs.append(
            {
                key: classify(replace(result, message=self.tree.relative(result.message)), self._absent)
                for key, result in (run | self._lost).items()
            }
        )

    def _run(self, runner: Runner, files: list[str]) -> Run:
        if not (files := [file for file in files if file not in self._lost]):
            return {}
        results, ending = runner.run(self.tree, files, list(self._lost))
        run = {result.id: result for result in results}
        if ending.status is None:
            state, reason = State.TIMEOUT, f"stopped after {self.tree.timeout:g} seconds"
        else:
            state, reason = State.ERROR, last_words(ending) or f"the runner ended with status {ending.status}"
        if stuck := [result for result in run.values() if result.state is State.RUNNING]:
            self._lost |= {result.id: replace(result, state=state, message=reason) for result in stuck}
            return self._run(runner, files)
        if len(files) > 1 and runner.takes_files and (state is State.TIMEOUT or not run):
            return {key: result for file in files for key, result in self._run(runner, [file]).items()}
        if state is State.TIMEOUT:
            self._lost |= {file: Result(file, "", state, reason) for file in files}
        elif not run and ending.status not in runner.statuses_of_no_tests:
            return {file: Result(file, "", state, reason) for file in files}
        return run

    def tests(self) -> list[Result]:
        """Everything that any run reported."""
        return list({key: result for run in self._runs for key, result in run.items()}.values())

    def result(self, test: Result) -> Result:
        results = [self._result_in(run, test) for run in self._runs]
        states = [result.state for result in results]
        if len(set(states)) == 1:
            return results[0]
        if State.TIMEOUT in states:
            return results[states.index(State.TIMEOUT)]
        return replace(test, state=State.FLAKY, message=f"its runs gave {', '.join(states)}")

    @staticmethod
    def _result_in(run: Run, test: Result) -> Result:
        if test.id in run:
            return run[test.id]
        # What befell the file says why the test is missing. It is never the test's own failure.
        errors = (result for result in run.values() if result.state in (State.ERROR, State.TIMEOUT))
        cause = run.get(test.file) or next((result for result in errors if result.file == test.file), None)
        if cause is None or cause.state is State.PASS:
            return replace(test, state=State.ERROR, message="the runner did not report this test")
        return replace(
            test, state=State.ERROR if cause.state is State.FAIL else cause.state, message=cause.message
        )
