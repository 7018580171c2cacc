"""The pages on what the search has covered: coverage, the contract matrix, and a watched seed."""

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ...adapters.registry.table import ADAPTERS
from ...corpus.tables import Total
from ...engine.loading.catalog import built_in_contracts
from ...hunting.sides import is_published
from ..changes import SeedRequest
from ..incoming import farm, from_fields, take_nothing
from ..queries import coverage as queries
from ..queries.findings import filter_choices
from ..queries.health import farm_health
from ..queries.live import live_bytes, live_status
from ..queries.matrix import MatrixFilter
from ..queries.matrix import matrix as read_matrix
from ..queries.paging import PAGE_SIZE, PageNumber, Paging
from ..stored import read_stored
from ..witness_view import view_of
from .forms import submit

blueprint = Blueprint("search", __name__)


@blueprint.app_template_global()
def example_targets() -> list[str]:
    examples = (entry.example.partition("?")[0] for entry in ADAPTERS.values())
    return [example for example in examples if "@" in example and is_published(example)]


class CoveragePage(queries.CoverageFilter, kw_only=True):
    """The filter of the coverage page, which lists the never reached states a page at a time."""

    page: PageNumber = 1


@blueprint.get("/coverage")
def coverage() -> str:
    asked = from_fields(CoveragePage, request.args)
    wanted = queries.checked_filter(farm(), asked)
    found, choices = queries.coverage(farm(), wanted), filter_choices(farm(), Total)
    listed = found.never_reached.states if found.never_reached else []
    paging = Paging.of(len(listed), asked.page)
    return render_template(
        "coverage.html",
        wanted=wanted,
        choices=choices,
        found=found,
        states=listed[paging.offset :][:PAGE_SIZE],
        paging=paging,
    )


@blueprint.get("/matrix")
def matrix() -> str:
    found = read_matrix(farm(), from_fields(MatrixFilter, request.args))
    return render_template("matrix.html", matrix=found, built_in=built_in_contracts())


@blueprint.post("/live-seeds")
def run_seed() -> ResponseReturnValue:
    return submit(lambda: url_for(".live", id=from_fields(SeedRequest, request.form).apply(farm())), matrix)


@blueprint.get("/live-seeds/<int:id>")
def live(id: int) -> str:
    take_nothing()
    status = live_status(farm(), id)
    view = view_of(*read_stored(live_bytes(farm(), id))) if status.digest else None
    return render_template("live.html", live=status, view=view, health=farm_health(farm()))
