"""The routes for campaigns. A docstring here is the route's public description."""

from typing import Annotated, Any

from flask import Response
from msgspec import UNSET, Meta, Struct, defstruct, to_builtins
from msgspec.structs import fields
from werkzeug.exceptions import Forbidden

from ...coordinator.campaigns import control
from ...coordinator.campaigns.campaign_file import campaign_from_data
from ...coordinator.campaigns.keys import WebKeys
from ...coordinator.campaigns.writing import campaign_text
from ..access import may_write
from ..incoming import farm
from ..queries.campaigns import CampaignSummary, all_campaigns, campaign_summary, plan_of
from ..queries.runs import RunSummary, run_summary
from .routing import route

YAML = "application/yaml"

CampaignChange: Any = defstruct(
    "CampaignChange",
    [(key.name, key.type, UNSET) for key in fields(WebKeys)],
    namespace={"__doc__": "Some keys of a campaign. Those that are left out stay as they are."},
    forbid_unknown_fields=True,
)


class Schedule(Struct, forbid_unknown_fields=True):
    """When a campaign runs by itself."""

    schedule: Annotated[
        str, Meta(description="Five cron fields, or @daily. Empty for none.", examples=["@daily"])
    ] = ""
    timezone: str = "UTC"


class CampaignList(Struct):
    """Every campaign of the farm, in the order of their names."""

    campaigns: list[CampaignSummary]


@route("GET", "/campaigns")
def list_campaigns() -> CampaignList:
    """Every campaign, with its health and next run."""
    return CampaignList(all_campaigns(farm()))


@route("POST", "/campaigns", status=201)
def create_campaign(body: WebKeys) -> CampaignSummary:
    """Add a campaign.

    Your own code and alert destinations need a campaign file, added on the command line.
    """
    control.save_campaign(farm(), campaign_from_data(to_builtins(body), ask_registry=True), update=False)
    return get_campaign(body.campaign)


@route("GET", "/campaigns/<name>")
def get_campaign(name: str) -> CampaignSummary:
    """One campaign."""
    return campaign_summary(farm(), name)


@route("PATCH", "/campaigns/<name>")
def change_campaign(name: str, body: CampaignChange) -> CampaignSummary:  # pyright: ignore[reportInvalidTypeForm]
    """Change some keys of a campaign.

    A run in progress keeps the plan that it began with.
    """
    control.change_campaign(farm(), plan_of(farm(), name).name, to_builtins(body))
    return get_campaign(name)


@route("DELETE", "/campaigns/<name>")
def retire_campaign(name: str) -> CampaignList:
    """Stop a campaign and forget its plan, and return the others.

    Its runs and findings stay.
    """
    control.remove_campaign(farm(), plan_of(farm(), name).name)
    return list_campaigns()


@route("GET", "/campaigns/<name>/file", media_type=YAML)
def download_campaign(name: str) -> Response:
    """A campaign as a file, without its passwords and destinations.

    It names your repository and its build, so it needs the right to write.
    """
    plan = plan_of(farm(), name)
    if not may_write():
        raise Forbidden("Only those who may change a campaign can download its file.")
    response = Response(campaign_text(plan), mimetype=YAML)
    response.headers.set("Content-Disposition", "attachment", filename=f"{name}.yaml")
    return response


@route("PUT", "/campaigns/<name>/schedule")
def put_schedule(name: str, body: Schedule) -> CampaignSummary:
    """Replace a campaign's schedule."""
    return change_campaign(name, CampaignChange(schedule=body.schedule, timezone=body.timezone or "UTC"))


@route("POST", "/campaigns/<name>/start", status=201)
def start_run(name: str) -> RunSummary:
    """Start a run now."""
    return run_summary(farm(), control.start_campaign(farm(), plan_of(farm(), name).name).id)


@route("POST", "/campaigns/<name>/stop", status=202)
def stop_run(name: str) -> CampaignSummary:
    """Ask the run in progress, if any, to end."""
    control.stop_campaign(farm(), plan_of(farm(), name).name)
    return get_campaign(name)
