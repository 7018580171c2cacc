"""Whether a hunt finds all there is: the findings that mutants give, and what a second hunt adds to a first.

`mutants` hunts each planted fault alone and five seeded triples, with every contract. `engines` hunts each
engine again on separate seeds, knowing what the earlier hunts found, and lists the findings.
"""

import argparse
import sys
from pathlib import Path
from random import Random

from counterfarm.adapters.hosts.faults import FAULTS
from counterfarm.engine.search.guidance import GuidanceSnapshot
from counterfarm.hunting.hunt import LAST_SEED, Hunt, HuntResult, run_hunt
from counterfarm.hunting.store import WitnessFolder

ENGINES = ("turso@0.8.4", "powersync@0.38.1")
MOST_ADDED = 0.15
MOST_ON_REPEATS = 0.25


def list_findings(result: HuntResult) -> None:
    titles = {name: variants[0].bundle.fingerprint.title for name, variants in result.findings().items()}
    for name in sorted(titles, key=lambda name: titles[name]):
        print(f"  {name}  {titles[name]}", flush=True)


def one_finding_each(options: argparse.Namespace) -> bool:
    random = Random(options.first_seed)
    mutants = [[name] for name in FAULTS] + [random.sample(sorted(FAULTS), 3) for _ in range(5)]
    exact = 0
    for faults in mutants:
        seconds = (options.cpu_seconds or 20) * len(faults)
        target = f"mutant:{'+'.join(faults)}"
        result = run_hunt(
            Hunt(target=target, seeds=range(options.first_seed, LAST_SEED), cpu_seconds=seconds)
        )
        exact += len(result.findings()) == len(faults)
        print(f"{target}: {len(result.findings())}")
        list_findings(result)
    print(f"{exact} of {len(mutants)} mutants give one finding for each fault")
    return exact == len(mutants)


def adds_little(known: HuntResult, later: HuntResult) -> bool:
    before, added = len(known.findings()), len(later.findings().keys() - known.findings().keys())
    total = later.report.total
    repeats = total.repeat_cpu_seconds / total.cpu_seconds
    states = len(set().union(*later.report.states.values()) - set().union(*known.report.states.values()))
    print(f"{known.target.label}: {before} findings, then {added} more ({added / before:.0%})")
    print(f"  and {states:,} new states, with {repeats:.0%} of the CPU time on repeats", flush=True)
    return added <= MOST_ADDED * before and repeats < MOST_ON_REPEATS


def saturates(target: str, options: argparse.Namespace) -> bool:
    def hunted(number: int, snapshot: GuidanceSnapshot) -> HuntResult:
        seeds = range(options.first_seed + number * 10**7, LAST_SEED)
        seconds = options.cpu_seconds or 600
        return run_hunt(Hunt(target=target, seeds=seeds, cpu_seconds=seconds, snapshot=snapshot))

    known, results = hunted(0, GuidanceSnapshot()), []
    for number in range(1, options.hunts):
        later = hunted(number, known.snapshot)
        results.append(adds_little(known, later))
        known.report.merge(later.report)
        known.snapshot = later.snapshot
    list_findings(known)
    if options.out:
        WitnessFolder(options.out / target).save(known.report)
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("mutants", "engines"))
    parser.add_argument("targets", nargs="*", default=ENGINES, metavar="SPEC")
    parser.add_argument("--cpu-seconds", type=float, help="for each hunt. Default: 20 a fault, 600 an engine")
    parser.add_argument("--hunts", type=int, default=2, help="of each engine, one after another")
    parser.add_argument("--first-seed", type=int, default=500_000_000)
    parser.add_argument("--out", type=Path, help="keep the engines' witnesses here")
    options = parser.parse_args()
    if options.part == "mutants":
        sys.exit(not one_finding_each(options))
    results = [saturates(target, options) for target in options.targets]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
