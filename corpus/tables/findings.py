"""The tables of what was found: findings, their evidence, and the states that were reached."""

from enum import StrEnum
from typing import Any

from sqlalchemy import Computed, ForeignKey, ForeignKeyConstraint, Index, text
from sqlalchemy.orm import InstrumentedAttribute, Mapped, attribute_keyed_dict, mapped_column, relationship

from ...engine.compare.severity import Severity
from ...engine.model.cause import Cause
from ...engine.model.observation import Kind, Verdict
from .base import Base, Count, Flag, Key, Names, Note, Now, Serial, Stored


class FindingState(StrEnum):
    """Where a finding stands. Runs set most states from evidence, and people can set any."""

    OPEN = "open"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FIXED = "fixed"
    REGRESSED = "regressed"
    FLAKY = "flaky"


TRIAGED = (FindingState.ACCEPTED, FindingState.REJECTED)  # Only a person sets these, and they raise no alert.
CLOSED = (FindingState.FIXED, FindingState.REJECTED)

_URGENCY = (
    "CASE WHEN state IN ('fixed', 'rejected') THEN 0 ELSE 5 END + CASE severity"
    " WHEN 'data' THEN 4 WHEN 'wrong_result' THEN 3 WHEN 'crash' THEN 2 WHEN 'error' THEN 1 ELSE 0 END"
)


class Finding(Base):
    """One bug in one engine.

    `corpus.summary` derives its state, shown witness, title, kind, severity and versions from its variants.
    Lists keep to `NOT_MERGED`.
    """

    __tablename__ = "findings"
    __table_args__ = (
        Index(None, "first_seen_at", "id"),
        Index(None, "urgency", "first_seen_at", "id"),
        Index(None, "state", "first_seen_at"),
        Index(None, "engine", "first_seen_at"),
        Index("findings_merged", "merged_into", postgresql_where=text("merged_into IS NOT NULL")),
    )

    id: Mapped[Key]
    engine: Mapped[str]
    target: Mapped[str]  # The spec that it was last seen on, without passwords.
    title: Mapped[str]
    kind: Mapped[Kind]
    contract: Mapped[str]
    witness_id: Mapped[str]
    operations: Mapped[int]
    original_operations: Mapped[int]
    # A person's override, or else the derived severity, which is its gravest variant's.
    severity: Mapped[Severity] = mapped_column(server_default="wrong_result", index=True)
    derived_severity: Mapped[Severity] = mapped_column(server_default="wrong_result")
    severity_override: Mapped[Severity | None]
    # It is higher for a graver finding, and lower for any that is closed than for any that is not.
    urgency: Mapped[int] = mapped_column(Computed(_URGENCY, persisted=True), deferred=True)
    assignee: Mapped[str | None] = mapped_column(index=True)
    # Filters and searches read these, which cover all its variants.
    kinds: Mapped[Names]
    contracts: Mapped[Names]
    words: Mapped[Note] = mapped_column(deferred=True)
    variant_count: Mapped[Count]
    sightings: Mapped[Count]
    state: Mapped[FindingState] = mapped_column(default=FindingState.OPEN)
    reason: Mapped[Note]
    link: Mapped[Note]
    merged_into: Mapped[str | None] = mapped_column(ForeignKey("findings.id"))
    split_from: Mapped[Note]  # The finding under which its variants were known before.
    imported: Mapped[Flag]  # It came in a release, so it is no news.
    first_version: Mapped[str]
    failing_version: Mapped[str]  # The latest on which it is known to fail.
    fixed_version: Mapped[Note]
    first_run_id: Mapped[int | None] = mapped_column(index=True)
    last_run_id: Mapped[int | None] = mapped_column(index=True)
    first_seen_at: Mapped[Now]
    last_seen_at: Mapped[Now]

    variants: Mapped[list["Variant"]] = relationship(order_by="Variant.first_seen_at", viewonly=True)
    history: Mapped[list["Event"]] = relationship(order_by="Event.id", viewonly=True)
    versions: Mapped[list["VersionResult"]] = relationship(viewonly=True)
    votes: Mapped[list["FindingVote"]] = relationship(order_by="FindingVote.system", viewonly=True)


NOT_MERGED = Finding.merged_into.is_(None)


class FindingOrder(StrEnum):
    """An order of findings. `SEVERITY` puts the gravest first, and the fixed and rejected last."""

    NEWEST = "newest"
    SEVERITY = "severity"

    @property
    def columns(self) -> list[InstrumentedAttribute[Any]]:
        """The columns to sort by, each descending."""
        newest = [Finding.first_seen_at, Finding.id]
        return [Finding.urgency, *newest] if self is FindingOrder.SEVERITY else newest


class Identity(Base):
    """The finding that new variants of an identity join. A known variant stays where people put it."""

    __tablename__ = "identities"

    id: Mapped[Key]
    recipe: Mapped[int]
    cause: Mapped[Cause | None] = mapped_column(Stored(Cause))  # None where no experiments were run.
    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), index=True)


class Variant(Base):
    """One form in which a finding shows, with its own state and its best witness on `failing_version`.

    `identity` and `id` are those that it was first filed under, and never change.
    """

    __tablename__ = "variants"

    identity: Mapped[Key]
    id: Mapped[Key]
    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), index=True)
    title: Mapped[str]
    witness_id: Mapped[str] = mapped_column(ForeignKey("witnesses.id"), index=True)  # Its best.
    sightings: Mapped[Count]
    first_run_id: Mapped[int | None] = mapped_column(index=True)
    first_seen_at: Mapped[Now]
    kind: Mapped[Kind]
    contract: Mapped[str]
    severity: Mapped[Severity]
    titles: Mapped[Names]  # All that it has had.
    # The fingerprint of its witness, where that is no longer `identity` and `id`. Variants may share one.
    new_identity: Mapped[Note] = mapped_column(index=True)
    new_id: Mapped[Note]
    state: Mapped[FindingState] = mapped_column(server_default="open")  # Never accepted or rejected.
    failing_version: Mapped[Note]  # The latest on which it is known to fail.
    fixed_version: Mapped[Note]  # It stays when a person reopens the variant, as the pass that is overruled.
    # It is new in a known finding, and counts for nothing there until their histories have been compared.
    pending: Mapped[Flag]
    pinned: Mapped[Flag]  # A person put it in its finding, so the farm never moves it.
    merged_from: Mapped[Note]  # The finding that it was in before a merge.

    witness: Mapped["Witness"] = relationship(viewonly=True)
    results: Mapped[dict[str, "VariantResult"]] = relationship(
        collection_class=attribute_keyed_dict("version")
    )

    @property
    def key(self) -> str:
        return f"{self.identity}/{self.id}"

    @property
    def is_fixed(self) -> bool:
        return self.state is FindingState.FIXED


class VariantResult(Base):
    """A variant's verdict on one version, with the bundle that its witness gave there if that is stored."""

    __tablename__ = "variant_results"
    __table_args__ = (ForeignKeyConstraint(["identity", "variant"], ["variants.identity", "variants.id"]),)

    identity: Mapped[Key]
    variant: Mapped[Key]
    version: Mapped[Key]
    verdict: Mapped[Verdict]
    note: Mapped[Note]
    witness_id: Mapped[str | None] = mapped_column(
        ForeignKey("witnesses.id", ondelete="SET NULL"), index=True
    )
    # Only the whole finding's verdict is known, as in a release. That is no evidence about this variant.
    presumed: Mapped[Flag]
    checked_at: Mapped[Now]


class Witness(Base):
    """A witness, with its bundle's canonical bytes.

    One that a better witness replaced is kept for its links. `identity` and `variant` are its variant's key.
    """

    __tablename__ = "witnesses"
    __table_args__ = (
        Index(None, "identity", "variant"),
        Index("witnesses_replayed", "created_at", postgresql_where=text("replayed")),
    )

    id: Mapped[Key]
    identity: Mapped[str]
    variant: Mapped[str]
    engine: Mapped[str]
    version: Mapped[str]
    contract: Mapped[str]
    contract_digest: Mapped[str] = mapped_column(ForeignKey("contracts.digest"))
    operations: Mapped[int]
    bundle: Mapped[bytes] = mapped_column(deferred=True)
    replayed: Mapped[Flag]  # It is a known trace, with the answers of another version.
    created_at: Mapped[Now]


class StoredContract(Base):
    """One form that a contract has had. Read `document` with `corpus.contracts.load_contracts`."""

    __tablename__ = "contracts"

    digest: Mapped[Key]
    name: Mapped[str] = mapped_column(index=True)
    version: Mapped[int]
    document: Mapped[bytes]
    created_at: Mapped[Now]


class Action(StrEnum):
    """What a line of a finding's history records."""

    FOUND = "found"
    CHANGED = "changed"  # By the farm, from evidence.
    MARKED = "marked"  # By a person, as is a merge.
    MERGED = "merged"
    SPLIT = "split"  # By a person, or by a run.
    RATED = "rated"  # A person set its severity, or cleared that.
    ASSIGNED = "assigned"


class Event(Base):
    """A line of a finding's history. `state` is the one that it had afterwards."""

    __tablename__ = "history"

    id: Mapped[Serial]
    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), index=True)
    at: Mapped[Now]
    action: Mapped[Action]
    state: Mapped[FindingState]
    note: Mapped[Note]
    author: Mapped[Note]
    run_id: Mapped[int | None] = mapped_column(index=True)


class VersionResult(Base):
    """A finding's verdict on one version. Sort a finding's results with `corpus.versions.in_order`."""

    __tablename__ = "version_results"

    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), primary_key=True)
    version: Mapped[Key]
    verdict: Mapped[Verdict]
    note: Mapped[Note]
    checked_at: Mapped[Now]


class FindingVote(Base):
    """Which side another engine agreed with, when it ran a finding's witness."""

    __tablename__ = "votes"

    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), primary_key=True)
    system: Mapped[Key]
    sides_with: Mapped[str]  # "reference", "target" or "neither".


class Feature(Base):
    """A named state that a search of this engine has reached under this contract."""

    __tablename__ = "coverage"

    engine: Mapped[Key]
    contract: Mapped[Key]
    name: Mapped[Key]


class Total(Base):
    """The sum of all that has ever run for an engine under a contract. Retention never lowers it."""

    __tablename__ = "totals"

    engine: Mapped[Key]
    contract: Mapped[Key]
    traces: Mapped[Count]
    operations: Mapped[Count]
    features: Mapped[Count]
    target_id: Mapped[int]  # The run's target that added to it last.


class CoveragePoint(Base):
    """How many states had been reached by some time. A point is added only when the count grows."""

    __tablename__ = "coverage_history"
    __table_args__ = (Index(None, "engine", "contract", "at"),)

    id: Mapped[Serial]
    engine: Mapped[str]
    contract: Mapped[str]
    at: Mapped[Now]
    features: Mapped[int]
