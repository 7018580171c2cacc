"""Releases: browse one as it was frozen, and compare two."""

from typing import Annotated

from flask import Blueprint, render_template, request
from msgspec import Meta, Struct
from werkzeug.exceptions import NotFound

from ...corpus.releases.manifest import decode, finding_path, witness_path
from ...hunting.known import FindingRecord
from ..incoming import farm, from_fields
from ..queries import releases as queries
from ..queries.paging import PAGE_SIZE, Paging
from ..stored import read_stored
from ..witness_view import view_of

blueprint = Blueprint("releases", __name__)

KINDS_OF_CHANGE = ("added", "changed", "merged", "filtered_out", "removed")

Number = Annotated[int, Meta(ge=1, le=2**31)]


class ReleasePair(queries.PageFilter, kw_only=True):
    """The numbers of the two releases to compare."""

    before: Number
    after: Number


class WitnessChoice(Struct):
    """The witness of a released finding to show, if not its best."""

    witness: str = ""


@blueprint.get("/releases")
def index() -> str:
    found = queries.find_releases(farm(), from_fields(queries.PageFilter, request.args))
    return render_template("releases.html", found=found)


@blueprint.get("/releases/<int:number>")
def show(number: int) -> str:
    found = queries.release_page(farm(), number, from_fields(queries.PageFilter, request.args))
    return render_template("release.html", found=found, release=found.release)


@blueprint.get("/releases/<int:number>/findings/<id>")
def finding(number: int, id: str) -> str:
    record = decode(queries.release_file(farm(), number, finding_path(id)), FindingRecord, id)
    witness = from_fields(WitnessChoice, request.args).witness or record.variants[0].witness
    if witness not in (variant.witness for variant in record.variants):
        raise NotFound(f'Finding {id} had no witness "{witness}" in release {number}.')
    bundle, digest = read_stored(queries.release_file(farm(), number, witness_path(id, witness)))
    return render_template(
        "release_finding.html",
        release=queries.release_summary(farm(), number),
        finding=record,
        witness=witness,
        view=view_of(bundle, digest),
    )


@blueprint.get("/releases/compare")
def compare() -> str:
    pair = from_fields(ReleasePair, request.args)
    changes = queries.release_changes(farm(), pair.before, pair.after)
    entries = [(name, entry) for name in KINDS_OF_CHANGE for entry in getattr(changes, name)]
    paging = Paging.of(len(entries), pair.page)
    shown = entries[paging.offset :][:PAGE_SIZE]
    return render_template("release_changes.html", pair=pair, changes=changes, entries=shown, paging=paging)
