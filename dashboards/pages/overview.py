"""The first page, and the runs that it leads to."""

from flask import Blueprint, render_template, request

from ..api.reference import reference
from ..incoming import farm, from_fields, take_nothing
from ..queries.campaigns import all_campaigns
from ..queries.matrix import run_cells
from ..queries.news import NewsFilter, news_of, news_page
from ..queries.overview import overview
from ..queries.runs import RunFilter, find_runs, run_summary

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
def home() -> str:
    take_nothing()
    return render_template("overview.html", farm=overview(farm()), campaigns=all_campaigns(farm()))


@blueprint.get("/news")
def news() -> str:
    wanted = from_fields(NewsFilter, request.args)
    return render_template("news.html", wanted=wanted, found=news_page(farm(), wanted))


@blueprint.get("/runs")
def runs() -> str:
    wanted = from_fields(RunFilter, request.args)
    return render_template("runs.html", wanted=wanted, found=find_runs(farm(), wanted))


@blueprint.get("/runs/<int:id>")
def run(id: int) -> str:
    take_nothing()
    summary = run_summary(farm(), id)
    return render_template("run.html", run=summary, news=news_of(farm(), id), cells=run_cells(farm(), id))


@blueprint.get("/api")
def api_reference() -> str:
    take_nothing()
    return render_template("api.html", routes=reference())
