"""A release as a static site, which opens from a folder and says on every page that it is a recording."""

import re
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from ..corpus.releases.contents import Contents
from ..corpus.releases.packing import write_folder
from ..corpus.releases.unpacking import visible_files
from ..engine.errors import InputError
from ..engine.model.bundle import encode_bundle
from ..hunting.known import FindingRecord, VariantRecord
from ..reports.exports.formats import export_bundle
from . import filters
from .witness_view import view_of

_HERE = Path(__file__).parent
_ASSETS = ("icon.svg", "site.css", "site.js", "witness.css", "vendor/pico-*/*")
_GENERATOR_TAG = b'<meta name="generator" content="Counterfarm'
_WITNESS_FILES = re.compile(r"[0-9a-f]{12}(-[0-9a-f]{12})?\.html|downloads/(test_)?[0-9a-f]{12}\.[a-z.]+")


def _page(finding: FindingRecord, variant: VariantRecord) -> str:
    """Return a witness's file name. The best one has its finding's id, so that links outlive the release."""
    return f"{finding.id}.html" if variant == finding.variants[0] else f"{finding.id}-{variant.witness}.html"


def _files(release: Contents) -> Iterator[tuple[str, bytes]]:
    pages = Environment(loader=FileSystemLoader(_HERE / "templates"), autoescape=True)
    filters.install(pages)
    assets = [path for pattern in _ASSETS for path in sorted((_HERE / "static").glob(pattern))]
    names = [path.relative_to(_HERE).as_posix() for path in assets]
    yield from zip(names, map(Path.read_bytes, assets), strict=True)
    styles = sorted((name for name in names if name.endswith(".css")), key=lambda name: "vendor" not in name)
    shared = {"manifest": release.manifest, "sha256": release.sha256, "page": _page, "styles": styles}

    findings = sorted(release.findings(), key=lambda finding: (finding.engine, finding.title, finding.id))
    index = pages.get_template("recorded/index.html")
    listed = {"findings": findings, "coverage": [*release.coverage()], "contracts": [*release.contracts()]}
    yield "index.html", index.render(**shared, **listed).encode(errors="backslashreplace")

    template = pages.get_template("recorded/witness.html")
    for finding in findings:
        for variant in finding.variants:
            bundle = release.witness(finding, variant)
            view = view_of(bundle)
            formats = [option.format for option in view.exports if not option.refusal]
            downloads = {
                each.label: (each.file_name(bundle), export_bundle(bundle, each.name, finding).encode())
                for each in formats
            }
            downloads["Bundle"] = (f"{bundle.id}.json", encode_bundle(bundle))
            yield from ((f"downloads/{name}", data) for name, data in downloads.values())
            html = template.render(
                **shared,
                finding=finding,
                shown=variant,
                view=view,
                downloads={label: name for label, (name, _) in downloads.items()},
            )
            yield _page(finding, variant), html.encode(errors="backslashreplace")


def write_site(release: Contents, folder: Path) -> None:
    """Write the site.

    An earlier one in the folder is replaced, and the user's own files, such as CNAME, stay.
    """
    index = folder / "index.html"
    if (folder / "manifest.json").exists() or (index.is_file() and _GENERATOR_TAG not in index.read_bytes()):
        raise InputError(f"{folder}: it holds a release or another site. Name a new folder.")
    write_folder(folder, _files(release), list(filter(_WITNESS_FILES.fullmatch, visible_files(folder))))
