"""The routes that answer with JSON. A docstring here is the route's public description."""

from msgspec import Struct

from ...corpus.releases.comparison import Changes
from ..changes import Mark, Merge, SeedRequest, Split, Triage
from ..incoming import farm
from ..queries.coverage import CoverageFilter, CoverageReport, checked_filter, coverage
from ..queries.findings import (
    FindingDetail,
    FindingFilter,
    FindingPage,
    ListedFinding,
    current_finding,
    find_findings,
    finding_detail,
    listed_findings,
)
from ..queries.live import LiveStatus, live_status
from ..queries.matrix import Matrix, MatrixFilter, matrix
from ..queries.news import NewsFilter, NewsPage, news_page
from ..queries.overview import Overview, overview
from ..queries.releases import (
    PageFilter,
    ReleaseList,
    ReleasePage,
    find_releases,
    release_changes,
    release_page,
)
from ..queries.runs import RunFilter, RunPage, RunSummary, find_runs, run_summary
from .routing import route


@route("GET", "/overview")
def get_overview() -> Overview:
    """The farm's health, its workers, and what the latest runs found."""
    return overview(farm())


@route("GET", "/news")
def list_news(query: NewsFilter) -> NewsPage:
    """All of the overview's news, or of one run's: what broke first, then by severity."""
    return news_page(farm(), query)


@route("GET", "/findings")
def list_findings(query: FindingFilter) -> FindingPage:
    """Search the findings, newest first or by severity."""
    return find_findings(farm(), query)


@route("GET", "/findings/<id>")
def get_finding(id: str) -> FindingDetail:
    """A finding with its variants, versions, votes and history."""
    return finding_detail(farm(), id)


def _triage(id: str, change: Mark | Merge | Split) -> FindingDetail:
    current_finding(farm(), id)  # An unknown id is a 404.
    return get_finding(change.apply(farm(), id))


@route("POST", "/findings/<id>/mark")
def mark_finding(id: str, body: Mark) -> FindingDetail:
    """Set a finding's state."""
    return _triage(id, body)


@route("POST", "/findings/<id>/merge")
def merge_finding(id: str, body: Merge) -> FindingDetail:
    """Merge a finding into another, and return that one."""
    return _triage(id, body)


@route("POST", "/findings/<id>/split")
def split_finding(id: str, body: Split) -> FindingDetail:
    """Move variants to a finding of their own, and return that one."""
    return _triage(id, body)


class Triaged(Struct):
    """The findings as a triage has left them. After a merge there is one."""

    findings: list[ListedFinding]


@route("POST", "/triage")
def triage_findings(body: Triage) -> Triaged:
    """Mark, assign or merge findings, or set their severity. If one is refused, none is changed."""
    return Triaged(listed_findings(farm(), [finding.id for finding in body.apply(farm())]))


@route("GET", "/coverage")
def get_coverage(query: CoverageFilter) -> CoverageReport:
    """States and findings over time, and the states never reached."""
    return coverage(farm(), checked_filter(farm(), query))


@route("GET", "/matrix")
def get_matrix(query: MatrixFilter) -> Matrix:
    """The latest recorded verdict of each contract on each target."""
    return matrix(farm(), query)


@route("POST", "/live-seeds", status=202)
def run_live_seed(body: SeedRequest) -> LiveStatus:
    """Ask a worker to run one seed now."""
    return live_status(farm(), body.apply(farm()))


@route("GET", "/live-seeds/<int:id>")
def get_live_seed(id: int) -> LiveStatus:
    """How far a live seed has come."""
    return live_status(farm(), id)


@route("GET", "/runs")
def list_runs(query: RunFilter) -> RunPage:
    """Runs, newest first."""
    return find_runs(farm(), query)


@route("GET", "/runs/<int:id>")
def get_run(id: int) -> RunSummary:
    """A run and the progress of its targets."""
    return run_summary(farm(), id)


@route("GET", "/releases")
def list_releases(query: PageFilter) -> ReleaseList:
    """Releases, newest first."""
    return find_releases(farm(), query)


@route("GET", "/releases/<int:number>")
def get_release(number: int, query: PageFilter) -> ReleasePage:
    """A release and its findings, as they were frozen."""
    return release_page(farm(), number, query)


@route("GET", "/releases/<int:number>/diff/<int:later>")
def compare_releases(number: int, later: int) -> Changes:
    """What changed from one release to another."""
    return release_changes(farm(), number, later)
