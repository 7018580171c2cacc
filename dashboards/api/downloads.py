"""The routes that answer with a file."""

from collections.abc import Callable, Iterator
from typing import Annotated

from flask import Response, current_app
from msgspec import Meta, Struct

from ...corpus.finding_reports import finding_report
from ...corpus.releases.manifest import decode, finding_path, witness_path
from ...corpus.releases.packing import archive_chunks
from ...corpus.releases.stored import StoredRelease
from ...engine.model.bundle import Bundle
from ...hunting.known import FindingRecord
from ...reports.exports.formats import FORMATS, MARKDOWN, export_bundle, format_named
from ...reports.exports.markdown import write_markdown
from ..incoming import farm
from ..queries.findings import witness_bytes
from ..queries.live import live_bytes
from ..queries.releases import release_file, release_summary
from ..stored import read_stored
from .routing import JSON, route

BUNDLE = "bundle"


class ExportChoice(Struct):
    """The query parameter that chooses the format of a download."""

    format: Annotated[str, Meta(extra_json_schema={"enum": [BUNDLE, *FORMATS]})] = BUNDLE


def _attachment(content: bytes | str | Iterator[bytes], name: str, media_type: str) -> Response:
    response = Response(content, mimetype=media_type)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def _export(data: bytes, choice: ExportChoice, report: Callable[[Bundle], str] = write_markdown) -> Response:
    bundle = read_stored(data).bundle
    if choice.format == BUNDLE:
        return _attachment(data, f"{bundle.id}.json", JSON)
    format = format_named(choice.format)
    text = report(bundle) if format is MARKDOWN else export_bundle(bundle, format.name)
    return _attachment(text, format.file_name(bundle), format.media_type)


@route("GET", "/witnesses/<id>", media_type="*/*")
def download_witness(id: str, query: ExportChoice) -> Response:
    """A witness as its bundle, a regression test or a bug report."""
    return _export(witness_bytes(farm(), id), query, lambda _: finding_report(farm(), id).markdown)


@route("GET", "/live-seeds/<int:id>/witness", media_type="*/*")
def download_live_witness(id: int, query: ExportChoice) -> Response:
    """The witness that a live seed found."""
    return _export(live_bytes(farm(), id), query)


@route("GET", "/releases/<int:number>/witnesses/<finding>/<id>", media_type="*/*")
def download_release_witness(number: int, finding: str, id: str, query: ExportChoice) -> Response:
    """A witness as a release froze it."""

    def report(bundle: Bundle) -> str:
        path = finding_path(finding)
        return write_markdown(bundle, decode(release_file(farm(), number, path), FindingRecord, path))

    return _export(release_file(farm(), number, witness_path(finding, id)), query, report)


@route("GET", "/releases/<int:number>/archive", media_type="application/gzip")
def download_release(number: int) -> Response:
    """A release as the .tar.gz that `corpus export` writes."""
    release_summary(farm(), number)
    database = current_app.config["DATABASE"]

    def chunks() -> Iterator[bytes]:
        with database.begin() as session:  # The request's own ends before the first byte is sent.
            yield from archive_chunks(StoredRelease(session, number))

    return _attachment(chunks(), f"counterfarm-corpus-{number}.tar.gz", "application/gzip")
