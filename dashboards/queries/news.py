"""What runs did to findings, with what broke and what loses data first."""

from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from ...corpus.origins import FindingOrigin, described
from ...corpus.tables import CLOSED, NOT_MERGED, Action, Event, Finding, FindingState, Origin, Run
from ...engine.compare.severity import Severity
from ...engine.model.observation import Verdict
from .findings import SUMMARY_COLUMNS, FindingSummary
from .paging import PAGE_SIZE, PageNumber, Paging
from .rows import copied
from .runs import current_run_ids

NEWS_SHOWN = 12
# What broke or loses data stays news for this long, even if its campaign has run again since.
GRAVE_NEWS_LASTS = timedelta(days=1)

_FOUND = Event.action == Action.FOUND
_INTRODUCED = _FOUND & Origin.verdict.is_not_distinct_from(Verdict.NO_WITNESS)
_UNRESOLVED = Finding.state.not_in(CLOSED)
_BROKE = _UNRESOLVED & (_INTRODUCED | (Event.state == FindingState.REGRESSED))
_LOSES_DATA = _UNRESOLVED & _FOUND & (Finding.severity == Severity.DATA)


class NewsFilter(Struct, kw_only=True):
    """The query parameters that select news."""

    run: Annotated[int, Meta(ge=0, le=2**53, description="One run, in place of the overview's.")] = 0
    page: PageNumber = 1


class NewsItem(Struct):
    """What a run did to one finding. `change` is "new", or the state that the run moved it to."""

    change: str
    note: str
    at: datetime
    run_id: int | None
    finding: FindingSummary
    origin: Annotated[FindingOrigin | None, Meta(description="For a new finding, what its base says.")]


class News(Struct):
    """Some of the changes that runs made to findings, and how many there are in all."""

    items: list[NewsItem]
    total: int


class NewsPage(Struct):
    """One page of the news."""

    items: list[NewsItem]
    paging: Paging


def _latest(session: Session) -> ColumnElement[bool]:
    current = current_run_ids(session)
    recent = session.scalars(select(Run.id).where(Run.finished_at > func.now() - GRAVE_NEWS_LASTS)).all()
    return Event.run_id.in_({*current, *recent}) & (Event.run_id.in_(current) | _BROKE | _LOSES_DATA)


def news_of(session: Session, run_id: int = 0, *, most: int = NEWS_SHOWN, offset: int = 0) -> News:
    """Return what one run, or by default the latest runs, found, fixed or saw again.

    Introduced and regressed findings come first, and closed ones last. Within each, the gravest come first.
    """
    wanted = Event.run_id == run_id if run_id else _latest(session)
    news = (
        select(Event, Origin, *SUMMARY_COLUMNS)
        .join_from(Event, Finding)
        .outerjoin(Origin, Origin.finding_id == Finding.id)
        .where(NOT_MERGED, wanted, Event.action.in_([Action.FOUND, Action.CHANGED]))
    )
    ordered = news.order_by(_BROKE.desc(), Finding.urgency.desc(), Event.id.desc())
    items = []
    for event, origin, *finding in session.execute(ordered.offset(offset).limit(most)):
        is_new = event.action is Action.FOUND
        items.append(
            copied(
                NewsItem,
                event,
                change="new" if is_new else event.state.value,
                finding=FindingSummary(*finding),
                origin=described(origin) if origin and is_new else None,
            )
        )
    return News(items, session.scalar(news.with_only_columns(func.count())) or 0)


def news_page(session: Session, wanted: NewsFilter) -> NewsPage:
    news = news_of(session, wanted.run, most=PAGE_SIZE, offset=(wanted.page - 1) * PAGE_SIZE)
    return NewsPage(news.items, Paging.of(news.total, wanted.page))
