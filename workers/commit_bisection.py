"""Finds the commit that broke a witness, between a campaign's base and the commit under test."""

from collections.abc import Callable
from contextlib import chdir
from functools import cache, partial

from ..coordinator.leases.jobs import FollowUpResult, LeaseJob
from ..corpus.plan import Source
from ..corpus.tables import Culprit
from ..engine.errors import InputError, MachineryError
from ..engine.model.bundle import Bundle
from ..engine.model.observation import Verdict
from ..proofs.bisection import VersionCheck, bisect_versions
from .checkout import check_out, commits_between, parents_of, subject_of
from .heartbeat import LeaseHeartbeat
from .open_pairs import OpenPairs
from .rechecking import recheck, witness_sides


def find_culprit(source: Source, good: str, bad: str, check: Callable[[str], VersionCheck]) -> Culprit | None:
    """Bisect the commits that `bad` has and `good` lacks. Return None if none of them is seen to break it.

    It follows first parents, and goes into a merged branch only once its merge is found to be the cause.
    """
    commits = commits_between(source, good, bad)
    if not commits:
        return None
    # This is `good` itself, unless the two have diverged. Then only a pass there can put the blame after it.
    start = parents_of(source, commits[0])[:1]
    changes = bisect_versions([*start, *commits], check).changes
    broke = next((change for change in changes if change.change == "broke"), None)
    if broke is None:
        return None
    merged = [] if broke.gap else parents_of(source, broke.after)[1:]
    within = (find_culprit(source, broke.before, tip, check) for tip in merged)
    here = Culprit(broke.before, broke.after, subject_of(source, broke.after), len(broke.gap))
    return next(filter(None, within), here)


def bisect_commits(job: LeaseJob, pairs: OpenPairs, heartbeat: LeaseHeartbeat) -> FollowUpResult:
    """Bisect each of the job's witnesses. A commit that does not build is skipped, and is not built again."""
    broken: set[str] = set()

    def check(bundle: Bundle, commit: str) -> VersionCheck:
        heartbeat.check()
        if commit not in broken:
            try:
                with (
                    chdir(check_out(job.source, commit)[0]),
                    pairs.opened(
                        job, *witness_sides(bundle, job.reference, job.target), pairs.spare_slot
                    ) as pair,
                ):
                    return VersionCheck(commit, recheck(pair, bundle).verdict)
            except (InputError, MachineryError):
                broken.add(commit)
        return VersionCheck(commit, Verdict.INCONCLUSIVE)

    result = FollowUpResult()
    for key, bundle in job.witnesses.items():
        if culprit := find_culprit(job.source, job.base, job.commit, cache(partial(check, bundle))):
            result.culprits[key] = culprit
    return result
