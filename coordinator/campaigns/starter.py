"""The campaign that `counterfarm demo` runs, and what it has found."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from ...corpus.tables import NOT_MERGED, Finding, Run
from .campaign_file import read_campaign
from .control import save_campaign, start_campaign, stop_campaign

STARTER = Path(__file__).with_suffix(".yaml")


def start_starter(session: Session) -> Run | None:
    """Start the demo's run.

    If an interrupted demo left one running, stop that and return None: call again.
    """
    campaign = save_campaign(session, read_campaign(STARTER))
    return None if stop_campaign(session, campaign.name) else start_campaign(session, campaign.name)


def starter_findings(session: Session, run: Run) -> Sequence[Finding]:
    """Return the findings of this demo and of earlier ones, since a run steers around known bugs."""
    runs = select(Run.id).where(Run.campaign == run.campaign)
    seen = or_(Finding.first_run_id.in_(runs), Finding.last_run_id.in_(runs))
    query = select(Finding).where(seen, NOT_MERGED)
    return session.scalars(query.order_by(Finding.first_seen_at, Finding.id)).all()
