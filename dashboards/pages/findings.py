"""The list of findings, and the page that an alert links to."""

from collections.abc import Callable

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...coordinator.trackers.issues import issue_status, request_issue
from ...corpus.labels import NOBODY, assignees
from ...corpus.replay_lines import replay_where_failing
from ...corpus.summary import witness_on
from ...corpus.tables import Finding, FindingOrder, FindingState
from ...engine.compare.severity import Severity
from ...engine.model.observation import Kind
from ...engine.wording import counted
from ..access import actor
from ..changes import Mark, Merge, Split, Triage
from ..filters import here
from ..incoming import farm, from_fields, take_nothing
from ..queries import findings as queries
from ..stored import read_stored
from ..witness_view import view_of
from .forms import submit

blueprint = Blueprint("findings", __name__)


_REVISION = "revision-"  # The list's form has a field of this name and the id for each finding on the page.


class ListFilter(queries.FindingFilter, kw_only=True):
    """The list's query. People get the gravest first, while the API keeps the order that programs know."""

    order: FindingOrder = FindingOrder.SEVERITY


@blueprint.get("/findings")
def index() -> str:
    wanted = from_fields(ListFilter, request.args)
    choices = queries.filter_choices(farm(), Finding) | {
        "kind": list(Kind),
        "state": list(FindingState),
        "severity": list(Severity),
        "assignee": [NOBODY, *assignees(farm())],
    }
    found = queries.find_findings(farm(), wanted)
    return render_template("findings.html", wanted=wanted, found=found, choices=choices, ticked=_ticked())


def _ticked() -> list[str]:
    """Return the ids that the list's form selects. `all` means those that the page showed, and no newer."""
    shown = [name.removeprefix(_REVISION) for name in request.form if name.startswith(_REVISION)]
    return shown if "all" in request.form else request.form.getlist("findings")


@blueprint.post("/findings")
def triage_ticked() -> ResponseReturnValue:
    def change() -> str:
        form, ids = request.form, _ticked()
        fields = {name: form[name] for name in form if name != "all" and not name.startswith(_REVISION)}
        revisions = {id: form[_REVISION + id] for id in ids if _REVISION + id in form}
        asked = from_fields(Triage, fields, findings=ids, revisions=revisions)
        first, *_ = asked.apply(farm())
        count = counted(len(ids), "finding")
        flash(f"Merged {count} into {first.id}." if asked.merge else f"Saved {count}.")
        return here()

    return submit(change, index)


def _page(id: str, witness_id: str = "") -> str:
    finding = queries.finding_detail(farm(), id)
    bundle, digest = read_stored(queries.witness_bytes(farm(), witness_id or finding.witness_id))
    best = witness_id in ("", finding.witness_id)
    view = view_of(bundle, digest, finding.id if best else bundle.id)
    view.replay = replay_where_failing(farm(), bundle) or view.replay
    page = {"finding": finding, "view": view, "best": best, "issue": issue_status(farm(), id)}
    return render_template("finding.html", states=list(FindingState), severities=list(Severity), **page)


@blueprint.get("/findings/<id>")
def show(id: str) -> ResponseReturnValue:
    finding, version = queries.current_finding(farm(), id), request.args.get("version")
    if finding.id != id:
        return redirect(url_for(".show", id=finding.id, version=version))
    bundle = witness_on(farm(), finding, version) if version else None
    return _page(id, bundle.id if bundle else "")


@blueprint.get("/witnesses/<id>")
def witness(id: str) -> str:
    return _page(queries.finding_of_witness(farm(), id), id)


def _triage(id: str, change: Callable[[], Mark | Merge | Split], done: str) -> ResponseReturnValue:
    return submit(lambda: url_for(".show", id=change().apply(farm(), id)), lambda: _page(id), done)


@blueprint.post("/findings/<id>/mark")
def mark(id: str) -> ResponseReturnValue:
    # The form shows the reason and the link, so a field that was emptied means "none".
    emptied = {"reason": request.form.get("reason"), "remove_link": "link" in request.form}
    return _triage(id, lambda: from_fields(Mark, request.form, **emptied), "The finding is marked.")


@blueprint.post("/findings/<id>/issue")
def file_issue(id: str) -> ResponseReturnValue:
    def change() -> str:
        take_nothing()
        return url_for(".show", id=request_issue(farm(), id, author=actor()).finding)

    return submit(change, lambda: _page(id))


@blueprint.post("/findings/<id>/label")
def label(id: str) -> ResponseReturnValue:
    def change() -> str:
        form = request.form.to_dict()
        revisions = {id: form.pop("revision")} if "revision" in form else {}
        # The form shows the assignee, so an empty field means "no one".
        asked = from_fields(Triage, form, findings=[id], revisions=revisions, assignee=form.get("assignee"))
        return url_for(".show", id=asked.apply(farm())[0].id)

    return submit(change, lambda: _page(id), "The severity and the assignee are saved.")


@blueprint.post("/findings/<id>/merge")
def merge(id: str) -> ResponseReturnValue:
    return _triage(id, lambda: from_fields(Merge, request.form), f"{id} is now part of this finding.")


@blueprint.post("/findings/<id>/split")
def split(id: str) -> ResponseReturnValue:
    return _triage(
        id,
        lambda: from_fields(Split, request.form, variants=request.form.getlist("variants")),
        f"Split from {id}.",
    )
