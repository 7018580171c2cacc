"""Takes a real farm through three releases of Turso, and checks by replay what it then says.

Exits 1 unless every open finding's shown witness fails on the last release, every fixed one passes or is
refused as unsupported, no finding keeps variants with different histories, and each alert's replay line gives
what the alert says.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from sqlalchemy import select

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from farm_rig import Receiver, Rig, cpu_seconds
from history_checks import HistoryCheck

from counterfarm.corpus.tables import Action, Event
from counterfarm.toolbox.servers import Postgres, Redis

VERSIONS = ("0.4.4", "0.6.1", "0.8.4")
LONGEST_NIGHT_SECONDS = 1800


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=25, help="the search's budget on each release")
    seconds = parser.parse_args().seconds
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Redis() as redis,
        Receiver() as receiver,
        Rig(Path(folder), postgres.create_database("farm"), redis.url) as rig,
    ):
        rig.start_all(workers=1)
        for version in VERSIONS:
            run = rig.begin("nightly", targets=[f"turso@{version}"], budget=seconds, notify=[receiver.url])
            outcome = rig.finished(run, LONGEST_NIGHT_SECONDS).outcome
            states = Counter(finding.state.value for finding in rig.findings("turso"))
            print(f"turso {version}: {outcome}; {dict(states)}", flush=True)
        spent = cpu_seconds(*(process.pid for process in rig.roles.values()))
        findings = rig.findings("turso")
        found = rig.rows(select(Event.note).where(Event.action == Action.FOUND))
        print(
            f"{sum(each.variant_count for each in findings)} variants in {len(findings)} findings."
            f" By their histories, {sum(bool(each.split_from) for each in findings)} were split off later,"
            f" and {sum('looks like' in note for note in found)} arrived as new findings."
            f" The farm took {spent:.0f} CPU-seconds."
        )
        check = HistoryCheck(rig.database, "turso", VERSIONS)
    for claim, count in sorted(check.checked.items()):
        print(f"{count - sum(each.startswith(claim) for each in check.wrong):4} of {count:<4} {claim}")
    print(*check.wrong, sep="\n")
    return bool(check.wrong) or not check.checked


if __name__ == "__main__":
    sys.exit(main())
