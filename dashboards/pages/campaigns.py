"""Campaigns: create, edit and retire one, and start and stop its runs."""

from collections.abc import Callable

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from ...coordinator.campaigns import control
from ...coordinator.campaigns.campaign_file import campaign_from_data
from ...coordinator.campaigns.keys import WebKeys, web_keys_of
from ...coordinator.campaigns.writing import file_only_keys
from ..incoming import farm, take_nothing
from ..queries.campaigns import all_campaigns, campaign_summary, contract_labels, plan_of
from ..queries.runs import RunFilter, find_runs
from .campaign_form import form_fields, submitted_keys
from .forms import submit

blueprint = Blueprint("campaigns", __name__)

RECENT_RUNS = 10
BLANK = WebKeys(campaign="", targets=(), budget="10m")


@blueprint.get("/campaigns")
def index() -> str:
    take_nothing()
    return render_template("campaigns.html", campaigns=all_campaigns(farm()))


def _new_page() -> str:
    return render_template("campaign_form.html", name="", fields=form_fields(BLANK, {}, new=True))


# Not under /campaigns/, where it would hide a campaign of that name.
@blueprint.get("/new-campaign")
def new() -> str:
    take_nothing()
    return _new_page()


@blueprint.post("/new-campaign")
def create() -> ResponseReturnValue:
    def change() -> str:
        wanted = campaign_from_data(submitted_keys(), ask_registry=True)
        return url_for(".show", name=control.save_campaign(farm(), wanted, update=False).name)

    return submit(change, _new_page, "The campaign is saved.")


def _page(name: str) -> str:
    campaign = campaign_summary(farm(), name)
    contracts = contract_labels(farm(), campaign.contracts)
    found = find_runs(farm(), RunFilter(campaign=name), RECENT_RUNS)
    return render_template("campaign.html", campaign=campaign, contracts=contracts, found=found)


@blueprint.get("/campaigns/<name>")
def show(name: str) -> str:
    take_nothing()
    return _page(name)


def _edit_page(name: str) -> str:
    plan = plan_of(farm(), name)
    fields = form_fields(web_keys_of(plan), contract_labels(farm(), plan.contracts))
    editable = [field for field in fields if field.key != "campaign"]
    return render_template("campaign_form.html", name=name, fields=editable, kept=file_only_keys(plan))


@blueprint.get("/campaigns/<name>/edit")
def edit(name: str) -> str:
    take_nothing()
    return _edit_page(name)


@blueprint.post("/campaigns/<name>/edit")
def save(name: str) -> ResponseReturnValue:
    def change() -> str:
        control.change_campaign(farm(), name, submitted_keys(web_keys_of(plan_of(farm(), name))))
        return url_for(".show", name=name)

    return submit(change, lambda: _edit_page(name), "The campaign is saved. Its next run takes the changes.")


def _act(name: str, action: Callable[..., object], done: str, then: str = "") -> ResponseReturnValue:
    def change() -> str:
        take_nothing()
        action(farm(), name)
        return then or url_for(".show", name=name)

    return submit(change, lambda: _page(name), done)


@blueprint.post("/campaigns/<name>/start")
def start(name: str) -> ResponseReturnValue:
    return _act(name, control.start_campaign, "A run has started.")


@blueprint.post("/campaigns/<name>/stop")
def stop(name: str) -> ResponseReturnValue:
    return _act(name, control.stop_campaign, "The run is stopping. What it has found is kept.")


@blueprint.post("/campaigns/<name>/retire")
def retire(name: str) -> ResponseReturnValue:
    done = f"{name} is retired. Its runs and findings stay."
    return _act(name, control.remove_campaign, done, url_for(".index"))
