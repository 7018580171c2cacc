"""Writes the Markdown report of a finding in the farm, for a download or an issue tracker."""

from msgspec import Struct
from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from ..hunting.known import FindingRecord, VersionRecord
from ..reports.exports.markdown import VariantResults, write_markdown
from ..reports.text.display import headline, printable
from ..toolbox.running import find_farm
from ..toolbox.settings import settings
from .findings import find, variants_of, witness_bundle
from .releases.manifest import Selection, decode, finding_path
from .releases.snapshot import CorpusSnapshot
from .replay_lines import replay_where_failing
from .tables import Finding, Witness
from .versions import in_order


class FindingReport(Struct, frozen=True):
    """A finding as a bug report. The title is one line of plain text, and the Markdown also opens with it."""

    title: str
    markdown: str


class _OneFinding(CorpusSnapshot):
    """A snapshot of one finding, so that a report says of it exactly what a release would."""

    def __init__(self, session: Session, finding_id: str) -> None:
        super().__init__(session, Selection())
        self._id = finding_id

    def _wanted(self) -> list[ColumnElement[bool]]:
        return [*super()._wanted(), Finding.id == self._id]

    def record(self) -> FindingRecord:
        [data] = (data for path, data in self.finding_files() if path == finding_path(self._id))
        return decode(data, FindingRecord, f"finding {self._id}")


def _page_of(finding_id: str) -> str:
    """Return the address of a finding's page, or "" if the dashboard's address is not known."""
    farm = find_farm()
    dashboard = farm.public_url if farm else settings().public_url
    return f"{dashboard}/findings/{finding_id}" if dashboard else ""


def _variant_results(session: Session, finding: Finding) -> VariantResults:
    """Return each variant's own verdicts. One that is presumed from the whole finding says nothing of it."""
    return {
        variant.witness_id: [
            VersionRecord(result.version, result.verdict)
            for result in in_order(variant.results.values())
            if not result.presumed
        ]
        for variant in variants_of(session, finding)
    }


def finding_report(session: Session, name: str, *, limit: int | None = None) -> FindingReport:
    """Return the report of the finding with this id, with at most `limit` characters of Markdown.

    It shows the finding's best witness. `name` may also be the id of another of its witnesses, to show that.
    """
    finding = find(session, name)
    record = _OneFinding(session, finding.id).record()
    bundle = witness_bundle(session, name if session.get(Witness, name) else finding.witness_id)
    results = _variant_results(session, finding)
    address, replay = _page_of(finding.id), replay_where_failing(session, bundle)
    markdown = write_markdown(bundle, record, address=address, results=results, replay=replay, limit=limit)
    return FindingReport(printable(headline(bundle)), markdown)
