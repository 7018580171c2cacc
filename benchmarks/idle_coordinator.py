"""How much CPU a coordinator uses while there is nothing to do, and how soon it then starts a run.

The farm has a campaign with a schedule, and no worker, so all that Postgres does is for the coordinator.
Exits 1 if the coordinator's own process uses 1% of a core or more.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import psutil
from sqlalchemy import select
from sqlalchemy.orm import Session

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from farm_rig import Rig, cpu_seconds
from waiting import eventually

from counterfarm.coordinator.campaigns.campaign_file import campaign_from_data
from counterfarm.coordinator.campaigns.control import save_campaign, stop_campaign
from counterfarm.coordinator.leases.workers import coordinator_is_up
from counterfarm.corpus.database import now
from counterfarm.corpus.tables import Campaign, Run
from counterfarm.toolbox.servers import Postgres, Redis

LIMIT_PERCENT = 1
WARM_UP_SECONDS = 5
STARTS = 10
CAMPAIGN = {"campaign": "yearly", "targets": ["sqlite"], "budget": "1m", "schedule": "@yearly"}


def start_delay(rig: Rig) -> float:
    """Make the campaign due at a random moment, and return how many seconds late its run starts."""

    def make_due(session: Session) -> Campaign:
        campaign = session.get_one(Campaign, "yearly")
        campaign.next_run_at = now(session) + timedelta(seconds=random.uniform(1, 2))
        return campaign

    due = rig.ask(make_due).next_run_at
    (run,) = eventually(lambda: rig.rows(select(Run).where(Run.scheduled_for == due)))
    rig.ask(lambda session: stop_campaign(session, "yearly"))
    rig.finished(run.id)
    return (run.started_at - due).total_seconds()


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="rows are cleared up once a minute")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(options={"fsync": "on"}))
        redis = stack.enter_context(Redis())
        rig = stack.enter_context(Rig(folder, postgres.create_database("farm"), redis.url))
        rig.ask(lambda session: save_campaign(session, campaign_from_data(CAMPAIGN)))
        parts = {
            "the coordinator": rig.start("coordinator").pid,
            "Postgres": postgres.process.pid,
            "Redis": redis.process.pid,
        }
        eventually(lambda: rig.ask(coordinator_is_up))
        time.sleep(WARM_UP_SECONDS)
        before = {name: cpu_seconds(pid) for name, pid in parts.items()}
        time.sleep(options.seconds)
        used = {
            name: 100 * (cpu_seconds(pid) - before[name]) / options.seconds for name, pid in parts.items()
        }
        delays = [start_delay(rig) for _ in range(STARTS)]
    for name, percent in used.items():
        print(f"{name}: {percent:.2f}% of a core")
    print(
        f"a due run starts after {statistics.mean(delays):.2f} s on average, and {max(delays):.2f} s at most"
    )
    print(f"load average {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")
    return used["the coordinator"] >= LIMIT_PERCENT


if __name__ == "__main__":
    sys.exit(main())
