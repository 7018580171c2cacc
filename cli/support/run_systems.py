"""Opens the systems that a run of the farm tested, for `replay --run`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from ...corpus.database import open_farm
from ...corpus.tables import Run
from ...engine.errors import InputError
from ...engine.model.bundle import Bundle
from ...engine.run.pair import SystemPair
from ...workers.checkout import check_out, commit_of
from ...workers.open_pairs import opened_here
from ...workers.rechecking import witness_sides


@contextmanager
def pair_of_run(run_id: int, bundle: Bundle, revision: str | None = None) -> Iterator[SystemPair]:
    """Build the run's commit, or another revision of its repository, and open the witness's systems there.

    All that is run comes from the run's campaign file, and nothing from the bundle.
    """
    with open_farm() as session:
        run = session.get(Run, run_id)
        if run is None:
            raise InputError(f"--run: this farm has no run {run_id}.")
        target = next((each for each in run.targets if each.engine == bundle.target.engine), None)
    if not run.commit:
        raise InputError(f"--run: run {run_id} built no commit of a repository. Use --target instead.")
    if target is None:
        raise InputError(f"--run: run {run_id} did not test {bundle.target.engine}.")
    source, home = run.plan.source, Path.cwd()
    folder, _ = check_out(source, commit_of(source, revision) if revision else run.commit)
    with chdir(folder):
        sides = witness_sides(bundle, target.pinned_reference, target.pinned_spec)
        with opened_here(source, home, *sides, intended=run.plan.differences) as pair:
            yield pair
