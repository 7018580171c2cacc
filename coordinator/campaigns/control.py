"""Adds, changes, starts and stops campaigns. These write rows only: the coordinator does the rest."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from ...adapters.registry.spec import without_passwords
from ...corpus.contracts import is_digest, store_contract
from ...corpus.database import lock, now
from ...corpus.plan import CampaignPlan
from ...corpus.tables import Campaign, Guidance, Run, RunState, RunTarget, StoredContract
from ...engine.errors import InputError, did_you_mean
from ..scheduling.next_run import next_run
from .campaign_file import NO_END, CampaignFile, changed_fields

# Under a time budget, run n starts at seed n * this, so no two runs ever share a seed.
SEEDS_PER_RUN = 10**9
# Runs outlive their campaign, so a name may also have those of a campaign that was retired.
OWN_RUN = (Run.campaign == Campaign.name) & (Run.started_at >= Campaign.created_at)


def campaign_named(session: Session, name: str) -> Campaign:
    """Return the campaign, or raise InputError with the nearest name."""
    campaign = session.get(Campaign, name)
    if campaign is None:
        hint = did_you_mean(name, session.scalars(select(Campaign.name)))
        raise InputError(f'no campaign "{name}".{hint} See counterfarm campaign list.')
    return campaign


def lock_campaign(session: Session, name: str) -> None:
    lock(session, f"campaign {name}")


def latest_run(session: Session, name: str) -> Run | None:
    own = select(Run).join(Campaign, OWN_RUN).where(Campaign.name == name)
    return session.scalars(own.order_by(Run.id.desc()).limit(1)).first()


def run_in_progress(session: Session, name: str) -> Run | None:
    return session.scalars(select(Run).where(Run.campaign == name, Run.state == RunState.RUNNING)).first()


def save_campaign(session: Session, campaign_file: CampaignFile, *, update: bool = True) -> Campaign:
    """Add the campaign, or update the one of its name. A run in progress keeps the plan it began with."""
    plan = campaign_file.plan
    lock_campaign(session, plan.name)
    for contract in campaign_file.contracts:
        store_contract(session, contract)
    for digest in filter(is_digest, plan.contracts):
        if session.get(StoredContract, digest) is None:
            raise InputError(f"this farm does not hold the contract {digest}. Name its file instead.")
    campaign = session.get(Campaign, plan.name)
    if campaign is None:
        campaign = Campaign(name=plan.name, plan=replace(plan, schedule=""), scheduled_runs=0)
        session.add(campaign)
    elif not update:
        raise InputError(f'there is already a campaign "{campaign.name}".')
    _set_plan(session, campaign, plan)
    return campaign


def change_campaign(session: Session, name: str, changes: dict[str, Any]) -> Campaign:
    """Change some keys of a campaign for a web request. Every other stays as it is."""
    # This may ask a registry, so it comes before the lock, which a coordinator may be waiting for.
    fields = changed_fields(campaign_named(session, name).plan, changes)
    lock_campaign(session, name)
    session.expire_all()
    campaign = campaign_named(session, name)
    plan = replace(campaign.plan, **fields)
    if plan.budget_seconds is None and plan.seeds is None:
        raise InputError(NO_END)
    _set_plan(session, campaign, plan)
    return campaign


def _set_plan(session: Session, campaign: Campaign, plan: CampaignPlan) -> None:
    if (campaign.plan.schedule, campaign.plan.timezone) != (plan.schedule, plan.timezone):
        campaign.next_run_at = next_run(plan.schedule, plan.timezone, now(session))
    campaign.plan = plan


def start_campaign(session: Session, name: str, *, scheduled_for: datetime | None = None) -> Run:
    """Start a run. Each scheduled run of a seed range takes the seeds after those of the one before."""
    lock_campaign(session, name)
    campaign = campaign_named(session, name)
    if running := run_in_progress(session, name):
        raise InputError(
            f'"{name}" is already running, as run {running.id}. Runs of a campaign never overlap.'
        )
    plan = campaign.plan
    if (last := latest_run(session, name)) and set(last.plan.differences) - set(plan.differences):
        # Guidance would go on steering around what is no longer intended.
        session.execute(delete(Guidance).where(Guidance.campaign == name))
    run = Run(campaign=name, plan=plan, scheduled_for=scheduled_for)
    session.add(run)
    session.flush()
    first, end = plan.seeds or (run.id * SEEDS_PER_RUN, None)
    if scheduled_for and end:
        offset = campaign.scheduled_runs * (end - first)
        first, end = first + offset, end + offset
    if scheduled_for:
        campaign.scheduled_runs += 1
    run.targets = [
        RunTarget(spec=spec, label=without_passwords(spec), first_seed=first, next_seed=first, end_seed=end)
        for spec in plan.targets
    ]
    session.flush()
    return run


def stop_campaign(session: Session, name: str) -> Run | None:
    """Ask the run in progress, if any, to end. Its workers still commit what they have found."""
    campaign_named(session, name)
    run = run_in_progress(session, name)
    if run and run.stopped_at is None:
        run.stopped_at = func.now()
    return run


def remove_campaign(session: Session, name: str) -> None:
    """Stop and delete a campaign. Its runs and findings stay."""
    lock_campaign(session, name)
    stop_campaign(session, name)
    session.delete(campaign_named(session, name))
