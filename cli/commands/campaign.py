"""The `counterfarm campaign` commands, which add, start, watch and stop campaigns."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer
from rich.console import RenderableType
from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from ...adapters.registry.spec import without_passwords
from ...coordinator.alerts.outbox import unanswered_today
from ...coordinator.campaigns import control
from ...coordinator.campaigns.campaign_file import read_campaign
from ...coordinator.leases.workers import coordinator_is_up, running_workers
from ...corpus.database import farm_row, now, open_farm
from ...corpus.tables import NOT_MERGED, Action, Alert, Campaign, Event, Finding, Run, RunTarget
from ...corpus.tables.work import outcome_in_words
from ...engine.wording import counted
from ...reports.text.display import printable
from ..support.output import JsonOption, attributes, err, print_result, table
from ..support.status import Status

_COMMIT_DIGITS = 12

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The campaign's name.")]


class AlertSwitch(StrEnum):
    """What `campaign alerts` can be told to do."""

    PAUSE = "pause"
    RESUME = "resume"


def _when(time: datetime | None, campaign: Campaign) -> str:
    return f"{time.astimezone(ZoneInfo(campaign.plan.timezone)):%Y-%m-%d %H:%M %Z}" if time else "-"


def _next_run(campaign: Campaign) -> str | None:
    return f"Its next run is at {_when(campaign.next_run_at, campaign)}." if campaign.next_run_at else None


def _campaign_document(session: Session, campaign: Campaign) -> dict[str, Any]:
    plan, run = campaign.plan, control.latest_run(session, campaign.name)
    return {
        "name": campaign.name,
        "targets": [without_passwords(target) for target in plan.targets],
        "schedule": plan.schedule,
        "timezone": plan.timezone,
        "next_run": campaign.next_run_at,
        "run": run and run.id,
        "state": run.state if run else "never_run",
        "verdict": run and run.verdict,
        "search_done": run and run.search_done,
    }


def _target_document(target: RunTarget) -> dict[str, Any]:
    return {
        "target": target.label,
        **attributes(target, "version", "phase", "verdict", "search_done"),
        "reason": target.reason or (target.refusal if target.unattended_since and target.refused_by else ""),
        **attributes(target, "first_seed", "seeds_done", "seeds_total"),
        "traces": sum(tally.traces for tally in target.tallies),
        "operations": sum(tally.operations for tally in target.tallies),
    }


def _run_document(session: Session, run: Run | None) -> dict[str, Any]:
    targets = [_target_document(target) for target in run.targets] if run else []
    new = select(Finding.id).where(NOT_MERGED).order_by(Finding.first_seen_at, Finding.id)
    sums = ("seeds_done", "seeds_total", "traces", "operations")
    return {
        "reason": run.reason if run else "",
        "commit": run.commit if run else "",
        "started_at": run and run.started_at,
        "finished_at": run and run.finished_at,
        **{name: sum(target[name] for target in targets) for name in sums},
        "new_findings": session.scalars(new.where(Finding.first_run_id == run.id)).all() if run else [],
        "progress": targets,
    }


@app.command()
def add(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A campaign's YAML file.")],
    as_json: JsonOption = False,
) -> None:
    """Add a campaign file, or update the campaign of its name."""
    campaign_file = read_campaign(file, ask_registry=True)
    with open_farm() as session:
        known = session.get(Campaign, campaign_file.plan.name) is not None
        campaign = control.save_campaign(session, campaign_file)
        document = _campaign_document(session, campaign)
    lines = [f"{'Updated' if known else 'Added'} {campaign.name}.", _next_run(campaign)]
    advice = f"Run it now with: counterfarm campaign start {campaign.name}"
    print_result(as_json, document | {"updated": known}, *lines, advice)


@app.command("list")
def list_campaigns(as_json: JsonOption = False) -> None:
    """List campaigns, with the last run and the next."""
    with open_farm() as session:
        found = session.scalars(select(Campaign).order_by(Campaign.name)).all()
        documents = [_campaign_document(session, campaign) for campaign in found]
        paused = farm_row(session).alerts_paused
    rows = (
        (
            campaign.name,
            ", ".join(document["targets"]),
            outcome_in_words(document["verdict"], document["search_done"]) or document["state"],
            campaign.plan.schedule or "-",
            _when(campaign.next_run_at, campaign),
        )
        for campaign, document in zip(found, documents, strict=True)
    )
    listing = table(("Campaign", "Targets", "Last run", "Schedule", "Next run"), rows)
    print_result(
        as_json,
        {"campaigns": documents, "alerts_paused": paused},
        listing if found else "No campaigns. Add one with: counterfarm campaign add FILE",
        "Alerts are paused. Resume them with: counterfarm campaign alerts resume"
        if paused and found
        else None,
    )


@app.command()
def start(name: Name, as_json: JsonOption = False) -> None:
    """Start a run now. It returns once the run is recorded."""
    with open_farm() as session:
        run = control.start_campaign(session, name)
        if not coordinator_is_up(session):
            err.print("No coordinator is running, so the run will wait for one.")
        elif not running_workers(session):
            err.print("No worker is running. The run ends as inconclusive unless one starts soon.")
    line = f"Started run {run.id}. Follow it with: counterfarm campaign show {name}"
    print_result(as_json, {"name": name, "run": run.id, "state": run.state}, line)


@app.command()
def show(name: Name, as_json: JsonOption = False) -> None:
    """Show how far the latest run has come, and what it found."""
    with open_farm() as session:
        # One view of the run and its targets, although workers commit meanwhile.
        session.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        campaign = control.campaign_named(session, name)
        run = control.latest_run(session, name)
        document = _campaign_document(session, campaign) | _run_document(session, run)
        changed = select(Event).filter_by(run_id=run and run.id, action=Action.CHANGED).order_by(Event.id)
        changes = [f"{it.finding_id} is now {it.state}: {it.note}." for it in session.scalars(changed)]
    never = f"{name} has never run. Start it with: counterfarm campaign start {name}"
    parts = [*_run_parts(campaign, run, document), *map(printable, changes)] if run else [never]
    print_result(as_json, document, *parts, _next_run(campaign))


def _run_parts(campaign: Campaign, run: Run, document: dict[str, Any]) -> Iterator[RenderableType]:
    """Yield what `show` prints of a run: its outcome, a row for each target, and its new findings."""
    commit = f", at commit {run.commit[:_COMMIT_DIGITS]}" if run.commit else ""
    outcome = f"{run.state}, {run.outcome}" if run.verdict else run.state
    yield f"{campaign.name}, run {run.id}: {outcome}. Started {_when(run.started_at, campaign)}{commit}.\n"
    rows = (
        (
            each["target"],
            outcome_in_words(each["verdict"], each["search_done"]) or each["phase"],
            f"{each['seeds_done']:,} of {each['seeds_total']:,}",
            f"{each['operations']:,}",
        )
        for each in document["progress"]
    )
    yield table(("Target", "State", "Seeds searched", "Operations"), rows)
    yield ""
    for each in document["progress"]:
        if each["reason"]:
            yield from map(printable, f"{each['target']}: {each['reason']}".splitlines())
    new = len(document["new_findings"])
    yield f"{counted(new, 'new finding')}.{' See counterfarm findings list.' if new else ''}"


@app.command()
def stop(name: Name, as_json: JsonOption = False) -> None:
    """End the run in progress. What it has found is kept, and so is the schedule."""
    with open_farm() as session:
        run = control.stop_campaign(session, name)
    line = f"Stopping run {run.id}." if run else f"{name} is not running."
    print_result(as_json, {"name": name, "run": run and run.id}, line)


@app.command()
def remove(name: Name, as_json: JsonOption = False) -> None:
    """Stop a campaign and forget its plan. Its runs and findings stay."""
    with open_farm() as session:
        control.remove_campaign(session, name)
    print_result(as_json, {"name": name}, f"Removed {name}. Its runs and findings stay.")


@app.command()
def notify(name: Name, as_json: JsonOption = False) -> None:
    """Send a test message to each of the campaign's destinations. Exits 1 if one fails."""
    from ...coordinator.alerts.destination_check import try_destinations

    outcomes = try_destinations(name)
    destinations = [{"url": url, "sent": not error, "error": error} for url, error in outcomes]
    lines = (f"{url}  failed: {error}" if error else f"{url}  sent" for url, error in outcomes)
    print_result(as_json, {"destinations": destinations}, *lines)
    if any(error for _, error in outcomes):
        raise typer.Exit(Status.FAILED)


@app.command()
def alerts(
    switch: Annotated[
        AlertSwitch | None,
        typer.Argument(metavar="SWITCH", case_sensitive=False, help="Default: only show the state."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Pause or resume the alerts of all campaigns. Those held meanwhile arrive as one digest."""
    from ...coordinator.alerts.sending import reasons_unsent

    with open_farm() as session:
        farm = farm_row(session)
        if switch:
            farm.alerts_paused = switch is AlertSwitch.PAUSE
        unsent = session.execute(select(func.count()).where(Alert.sent_at.is_(None))).scalar_one()
        unanswered, reasons = unanswered_today(session), reasons_unsent(session, now(session))
    line = f"Alerts are {'paused' if farm.alerts_paused else 'on'}, with {unsent:,} unsent."
    line += "".join(f"\n  {printable(reason)}" for reason in reasons)
    if unanswered:
        line += f"\n{counted(unanswered, 'alert')} got no answer in the last day, and may not have arrived."
    print_result(as_json, {"paused": farm.alerts_paused, "unsent": unsent, "unanswered": unanswered}, line)
