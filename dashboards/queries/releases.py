"""Releases, a page at a time. A large one's manifest is megabytes, so browsing reads rows instead."""

from datetime import datetime
from functools import lru_cache

from msgspec import Struct, convert
from sqlalchemy import Engine, Select, select
from sqlalchemy.orm import Session

from ...corpus.releases.comparison import Changes, compare
from ...corpus.releases.manifest import Counts, Selection, decode
from ...corpus.releases.stored import StoredRelease, list_releases
from ...corpus.tables import Release, ReleaseBlob, ReleaseFile
from ...hunting.known import RECORDS, FindingRecord
from .paging import PAGE_SIZE, PageNumber, Paging
from .rows import or_404


class PageFilter(Struct):
    """The query parameter that chooses one page of a list."""

    page: PageNumber = 1


class ReleaseSummary(Struct):
    """A release as a list shows it, without its findings."""

    number: int
    sha256: str
    imported: bool
    created_at: datetime
    recorded: str
    selection: Selection
    counts: Counts


class ReleaseList(Struct):
    """One page of the farm's releases, newest first."""

    releases: list[ReleaseSummary]
    paging: Paging


class ReleasePage(Struct):
    """A release, with one page of its findings."""

    release: ReleaseSummary
    findings: list[FindingRecord]
    paging: Paging


def _summary(row: Release) -> ReleaseSummary:
    columns = {name: getattr(row, name) for name in ("number", "sha256", "imported", "created_at")}
    return convert(columns | row.summary, ReleaseSummary)


def find_releases(session: Session, wanted: PageFilter) -> ReleaseList:
    rows = list_releases(session)
    paging = Paging.of(len(rows), wanted.page)
    return ReleaseList([_summary(row) for row in rows[paging.offset :][:PAGE_SIZE]], paging)


def release_summary(session: Session, number: int) -> ReleaseSummary:
    return _summary(or_404(session.get(Release, number), f"This farm has no release {number}."))


def _contents(number: int) -> Select[bytes]:
    content = select(ReleaseBlob.content).where(ReleaseBlob.sha256 == ReleaseFile.sha256).scalar_subquery()
    return select(content).select_from(ReleaseFile).where(ReleaseFile.release == number)


def release_page(session: Session, number: int, wanted: PageFilter) -> ReleasePage:
    release = release_summary(session, number)
    paging = Paging.of(release.counts.findings, wanted.page)
    folder = select(ReleaseFile.path).where(ReleaseFile.release == number, ReleaseFile.path >= f"{RECORDS}/")
    wanted_paths = session.scalars(folder.order_by(ReleaseFile.path).offset(paging.offset).limit(PAGE_SIZE))
    paths = [path for path in wanted_paths if path.startswith(f"{RECORDS}/")]
    files = session.scalars(_contents(number).where(ReleaseFile.path.in_(paths)).order_by(ReleaseFile.path))
    return ReleasePage(release, [decode(data, FindingRecord, f"release {number}") for data in files], paging)


def release_file(session: Session, number: int, path: str) -> bytes:
    data = session.scalar(_contents(number).where(ReleaseFile.path == path)) if path.isprintable() else None
    return or_404(data, f"Release {number} has no file {path}.")


@lru_cache(maxsize=8)
def _compared(database: Engine, before: int, after: int, _hashes: tuple[str, ...]) -> Changes:
    """Compare two releases once. The hashes are part of the key, since a restore may reuse a number."""
    with Session(database) as session:
        return compare(StoredRelease(session, before), StoredRelease(session, after))


def release_changes(session: Session, before: int, after: int) -> Changes:
    hashes = tuple(release_summary(session, number).sha256 for number in (before, after))
    return _compared(session.get_bind().engine, before, after, hashes)
