"""How fast the dashboard answers on a large farm, beside one a tenth of its size.

The large one has 5,000 findings, 50,000 witnesses and a year of nightly runs. Both are served by the real
command, and asked in turn, so that other load on the machine slows both alike. Exits 1 if a page takes
200 ms at the 95th percentile, or more than twice its time on the small farm.
"""

import argparse
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from export_memory import real_witnesses
from sqlalchemy import text
from sqlalchemy.orm import Session

from counterfarm.coordinator.campaigns.campaign_file import campaign_from_data
from counterfarm.coordinator.campaigns.control import save_campaign
from counterfarm.corpus.contracts import store_contract
from counterfarm.corpus.database import Database
from counterfarm.corpus.releases.manifest import Selection
from counterfarm.corpus.releases.stored import make_release
from counterfarm.engine.loading.catalog import built_in_contracts
from counterfarm.engine.model.bundle import Bundle, encode_bundle
from counterfarm.engine.plugins.language import language_named
from counterfarm.toolbox.local_farm import COMMAND
from counterfarm.toolbox.processes import Process
from counterfarm.toolbox.servers import Postgres, free_port

LIMIT_MS = 200
LIMIT_RATIO = 2
LARGE = {"findings": 5000, "days": 365, "states": 10_000}  # States are for each target and contract.
CAMPAIGNS = {"sql": ["turso", "duckdb"], "sync": ["powersync", "zero"], "references": ["sqlite", "postgres"]}
FINDING = "c4ca4238a0b9"  # The first that the SQL makes.
PAGES = [
    "/",
    "/news",
    "/findings?introduced=true",
    "/findings",
    "/findings?page={last_page}",
    "/findings?q=wrong+e",
    "/findings?state=open",
    "/findings?version=1.0",
    "/findings?order=newest",
    "/findings?severity=data",
    "/findings?assignee=kim&state=open",
    f"/findings/{FINDING}",
    "/coverage",
    "/coverage?contract=queries&target=turso",
    "/coverage?contract=queries&target=turso&q=join",
    "/matrix",
    "/campaigns",
    "/campaigns/sql",
    "/campaigns/sql/edit",
    "/runs",
    "/runs/1",
    "/releases",
    "/releases/1",
    f"/releases/1/findings/{FINDING}",
    "/api/v1/findings",
    "/metrics",
]


def lay_out_material(session: Session, witnesses: list[Bundle]) -> None:
    for name, targets in CAMPAIGNS.items():
        save_campaign(session, campaign_from_data({"campaign": name, "targets": targets, "budget": "2h"}))
    session.flush()
    columns = "id int, title text, kind text, contract text, bundle bytea"
    session.execute(text(f"CREATE TEMPORARY TABLE samples ({columns})"))
    for id, bundle in enumerate(witnesses):
        row = (
            id,
            bundle.fingerprint.title,
            bundle.mismatch.kind.value,
            bundle.contract.name,
            encode_bundle(bundle),
        )
        session.connection().exec_driver_sql("INSERT INTO samples VALUES (%s, %s, %s, %s, %s)", row)
    session.execute(text("CREATE TEMPORARY TABLE aims (contract text, name text, n int)"))
    for name, contract in built_in_contracts().items():
        store_contract(session, contract)
        aims = list(dict.fromkeys(language_named(contract.language).reachable(contract)))
        add = "INSERT INTO aims SELECT :name, * FROM unnest(CAST(:aims AS text[])) WITH ORDINALITY"
        session.execute(text(add), {"name": name, "aims": aims})


def fill(url: str, witnesses: list[Bundle], size: dict[str, int]) -> None:
    database = Database(url, pooled=False)
    database.migrate()
    script = Path(__file__).with_suffix(".sql").read_text()
    with database.begin() as session:
        lay_out_material(session, witnesses)
        session.execute(text(re.sub(r":(findings|days|states)\b", lambda name: str(size[name[1]]), script)))
        session.execute(text("ANALYZE"))
        make_release(session, Selection())
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))  # As autovacuum would have, over a year.


@contextmanager
def dashboard(url: str) -> Iterator[httpx.Client]:
    port = free_port()
    environment = os.environ | {"COUNTERFARM_DATABASE_URL": url, "COUNTERFARM_TOKEN": ""}
    patient = httpx.HTTPTransport(retries=9)  # Until the server listens.
    with (
        Process([*COMMAND, "dashboard", f"--port={port}"], env=environment),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=patient, timeout=120) as client,
    ):
        yield client


def milliseconds(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def measure(farms: list[tuple[httpx.Client, dict[str, int]]], requests: int) -> bool:
    met = True
    print(f"{'ms':<48}{'median':>8}{'p95':>8}{'at a tenth':>12}{'p95':>8}{'ratio':>8}{'of p95':>8}")
    for page in PAGES:
        asks = [(client, page.format(last_page=size["findings"] // 50)) for client, size in farms]
        rounds = [[milliseconds(*ask) for ask in asks] for _ in range(requests + 1)][1:]
        (median, p95), (small_median, small_p95) = (
            (statistics.median(times), statistics.quantiles(times, n=20)[-1])
            for times in zip(*rounds, strict=True)
        )
        ratios = (median / small_median, p95 / small_p95)
        missed = p95 >= LIMIT_MS or max(ratios) > LIMIT_RATIO
        met &= not missed
        figures = (
            f"{median:8.1f}{p95:8.1f}{small_median:12.1f}{small_p95:8.1f}{ratios[0]:8.2f}{ratios[1]:8.2f}"
        )
        print(f"{page:<48}{figures}{'  missed' if missed else ''}", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100, help="for each page and farm")
    options = parser.parse_args()
    witnesses = real_witnesses()
    with Postgres() as server, ExitStack() as stack:
        farms = []
        for name, size in (("large", LARGE), ("small", {key: value // 10 for key, value in LARGE.items()})):
            url = server.create_database(name)
            fill(url, witnesses, size)
            farms.append((stack.enter_context(dashboard(url)), size))
        met = measure(farms, options.requests)
        print(f"Load average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    sys.exit(not met)


if __name__ == "__main__":
    main()
