"""What the dashboard's tests share: forms, a served dashboard, awkward witnesses and finished runs."""

import contextlib
import os
import re
import sys
from functools import cache

import httpx
from msgspec.structs import replace
from script_witnesses import division
from scripts import read_script
from sqlalchemy import func
from waiting import eventually

from counterfarm.coordinator.campaigns.campaign_file import campaign_from_data
from counterfarm.coordinator.campaigns.control import save_campaign, start_campaign
from counterfarm.coordinator.leases.counters import add_states, add_tallies, add_totals
from counterfarm.corpus.contracts import store_contract
from counterfarm.corpus.tables import Phase, RunState
from counterfarm.engine.languages.script.reading.reports import SCRIPT_CONTRACT
from counterfarm.engine.loading.catalog import built_in_contracts
from counterfarm.engine.model.observation import Verdict
from counterfarm.engine.run.recording import confirm
from counterfarm.engine.search.report import Report
from counterfarm.hunting.sides import open_pair
from counterfarm.toolbox.processes import Process
from counterfarm.toolbox.servers import free_port

AWKWARD = (
    "</script><script>window.broken=1</script> \"><img src=x onerror=window.broken=1> `${x}` \n\0 ' \u202e"
)


def submit(client, page, action, **fields):
    """Post a form as a browser would, with the CSRF token of its page."""
    csrf = re.search(r'name="csrf" value="([^"]+)"', client.get(page).text)[1]
    return client.post(action, data={"csrf": csrf, **fields})


def renamed(bundle, number, *, identity=None, title=None, version=None):
    """The same witness as another variant, of another finding unless `identity` says which."""
    mark = bundle.fingerprint
    mark = replace(
        mark, identity=identity or f"{number:012x}", variant=f"{number:012x}", title=title or mark.title
    )
    return replace(bundle, fingerprint=mark, target=replace(bundle.target, version=version or f"1.{number}"))


@cache
def awkward_witness():
    """A real mismatch, left unshrunk so that its statement and both answers keep the awkward text."""
    literal = AWKWARD.replace("'", "''").replace("\0", "' || char(0) || '")
    trace = read_script(f"SELECT '{literal}', 3 / 2;", "awkward.sql")
    mark = replace(division().fingerprint, identity="bad0bad0bad0", variant="bad1bad1bad1", title=AWKWARD)
    with open_pair("sqlite", "mutant:real-division") as pair:
        return confirm(pair, pair.run(trace, SCRIPT_CONTRACT), SCRIPT_CONTRACT, mark, trace, None)


def finish_run(
    database,
    tallies,
    *,
    name="nightly",
    version="3.41.0.0",
    features=None,
    verdict=Verdict.NO_WITNESS,
    **plan,
):
    """Record a run of SQLite through the coordinator's own functions, and return its id."""
    spec = f"sqlite@{version}"
    with database.begin() as session:
        save_campaign(
            session, campaign_from_data({"campaign": name, "targets": [spec], "budget": "1m", **plan})
        )
        run = start_campaign(session, name)
        [target] = run.targets
        target.pinned_spec, target.pinned_reference = spec, "sqlite"
        target.engine, target.version, target.label = "sqlite", version, f"sqlite {version[:-2]}"
        target.contracts = [store_contract(session, built_in_contracts()[each]) for each in tallies]
        add_tallies(session, target, tallies)
        report = Report(tallies=tallies, states=features or {})
        add_totals(session, target, report, add_states(session, target, report))
        target.phase, target.verdict = Phase.DONE, verdict
        run.state, run.verdict, run.finished_at = RunState.FINISHED, verdict, func.now()
        return run.id


def answer(url, **options):
    """None while nothing listens yet."""
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, timeout=30, **options)
    return None


@contextlib.contextmanager
def served(command, log, **settings):
    """Run `counterfarm up` or `counterfarm dashboard` on a port of its own, and give its address."""
    port = free_port()
    environment = os.environ | {f"COUNTERFARM_{name.upper()}": str(value) for name, value in settings.items()}
    arguments = [sys.executable, "-m", "counterfarm.cli", *command, f"--port={port}"]
    with Process(arguments, log=log, env=environment) as process:
        address = f"http://127.0.0.1:{port}"
        eventually(lambda: not process.running or answer(f"{address}/livez"))
        assert process.running, log.read_text()
        yield address
