"""How many of the known wrong results in cases/sync.json a blind hunt finds, and how soon.

Each bad version gets one ordinary hunt, with every contract that fits it and nothing aimed at a case.
A case is found when a witness shows the case's signs and, where the case has a good version, replays
clean on that. The signs only score the hunt: it never sees them. Exits 1 if fewer than 20 are found.
"""

import argparse
import json
import re
import statistics
import sys
from pathlib import Path

from sync_signs import SIGNS

from counterfarm.engine.bundle import Bundle
from counterfarm.engine.observation import Verdict
from counterfarm.engine.witness import replay
from counterfarm.hunting.hunt import LAST_SEED, Haul, Hunt, run_hunt
from counterfarm.hunting.sides import open_bench
from counterfarm.hunting.store import Store
from counterfarm.reports.display import show_observation

CASES = Path(__file__).parent / "cases" / "sync.json"
LEAST_FOUND = 20


def story(bundle: Bundle) -> str:
    mismatch = bundle.mismatch
    ending = f"{mismatch.kind}: {show_observation(mismatch.expected)} => {show_observation(mismatch.actual)}"
    return "\n".join([*(step.text for step in bundle.steps), ending])


def is_clean_on(good: str, bundle: Bundle) -> bool:
    with open_bench("sqlite", good, slot=1) as bench:
        return replay(bench, bundle.trace, bundle.contract).verdict is Verdict.NO_WITNESS


def hunt_version(target: str, cases: list[dict], options: argparse.Namespace) -> list[int]:
    """The length of each case's witness, for those found. The hunt stops when it has them all."""
    left = {case["name"]: case["good"] for case in cases}
    scored: set[str] = set()
    lengths: list[int] = []

    def score(haul: Haul) -> None:
        for sighting in list(haul.report.sightings.values()):
            bundle = sighting.bundle
            text = "" if bundle.id in scored else story(bundle)
            scored.add(bundle.id)
            for name, good in list(left.items()):
                if all(re.search(sign, text) for sign in SIGNS[name]) and (
                    not good or is_clean_on(good, bundle)
                ):
                    del left[name]
                    lengths.append(len(bundle.trace.operations))
                    spent = haul.report.total.cpu_seconds
                    print(f"{name:32}{target:30}{spent:6.0f} CPU-s  {lengths[-1]} operations", flush=True)

    hunt = Hunt(target=target, seeds=range(options.first_seed, LAST_SEED), cpu_seconds=options.cpu_seconds)
    haul = run_hunt(hunt, score, lambda: not left)
    for name in left:
        print(f"{name:32}{target:30}not found in {haul.report.total.traces:,} traces", flush=True)
    if options.out:
        Store(options.out / target.partition("?")[0]).save(haul.report)
    return lengths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "only", nargs="*", metavar="PREFIX", help="of a bad version, such as zero or dexie@4.0"
    )
    parser.add_argument("--cpu-seconds", type=float, default=300, help="for each version")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keep every hunt's witnesses here")
    options = parser.parse_args()
    cases = [
        case for case in json.loads(CASES.read_text()) if case["bad"].startswith(tuple(options.only or [""]))
    ]
    lengths = [
        length
        for target in dict.fromkeys(case["bad"] for case in cases)
        for length in hunt_version(target, [case for case in cases if case["bad"] == target], options)
    ]
    print(
        f"{len(lengths)} of {len(cases)} found; median witness {statistics.median(lengths or [0])} operations"
    )
    sys.exit(len(lengths) < (len(cases) if options.only else LEAST_FOUND))


if __name__ == "__main__":
    main()
