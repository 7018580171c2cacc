"""What a campaign asks for, as it is stored. Every `${NAME}` stays unexpanded."""

from enum import StrEnum

from msgspec import Struct

from ..engine.compare.severity import Severity
from ..engine.model.system import Difference

PLAN_FORMAT = 1
# As a campaign's `base`, this switches the comparison off.
NO_BASE = "none"


class AlertKind(StrEnum):
    """What an alert reports."""

    INTRODUCED = "introduced"  # A new finding that passes on the campaign's base.
    NEW = "new"
    REGRESSED = "regressed"
    FIXED = "fixed"
    FOLLOW_UP = "follow_up"  # Votes or a bisection that ended after the finding's alert had left.
    MISSED = "missed"
    INCONCLUSIVE = "inconclusive"
    VARIANTS = "variants"  # The run's digest: new variants of known findings.
    HEARTBEAT = "heartbeat"  # A call to the campaign's heartbeat URL, not a message.
    TEST = "test"


MESSAGE_KINDS = tuple(kind for kind in AlertKind if kind not in (AlertKind.HEARTBEAT, AlertKind.TEST))


class Destination(Struct, frozen=True):
    """An Apprise URL and the alerts that it gets, by their kind and by their finding's severity.

    The URL may hold a secret: show it with `shown_url`.
    """

    url: str
    kinds: tuple[AlertKind, ...] = MESSAGE_KINDS
    severities: tuple[Severity, ...] = tuple(Severity)


class Source(Struct, frozen=True):
    """Where a user's own code comes from. Without a repository, `folder` is used where it exists."""

    repository: str = ""
    ref: str = "HEAD"
    prepare: str = ""
    variables: tuple[str, ...] = ()
    folder: str = ""


class CampaignPlan(Struct, frozen=True, kw_only=True):
    """A checked campaign. docs/guides/campaigns.md describes the keys of the file that it is read from."""

    format: int = PLAN_FORMAT
    name: str
    targets: tuple[str, ...]
    reference: str = "sqlite"
    # A version, a spec, a git ref or NO_BASE. Empty: the last build or version that the campaign tested.
    base: str = ""
    # Built-in names, paths in the repository, or the digests of stored contracts. None given: all that fit.
    contracts: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    budget_seconds: float | None = None
    seeds: tuple[int, int] | None = None
    schedule: str = ""
    timezone: str = "UTC"
    guidance: bool = True
    bisect: bool = True
    votes: bool = True
    notify: tuple[Destination, ...] = ()
    daily_cap: int = 10
    heartbeat: str = ""
    source: Source = Source()
