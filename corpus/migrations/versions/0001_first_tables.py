"""The first tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)
TEXTS = ARRAY(sa.Text)
NOW = sa.func.now()


def upgrade() -> None:
    op.create_table(
        "campaigns",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("plan", JSONB, nullable=False),
        sa.Column("next_run_at", TIME, nullable=True),
        sa.Column("scheduled_runs", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "contracts",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("contracts_name_index", "contracts", ["name"])
    op.create_table(
        "coverage",
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("engine", "contract", "name"),
    )
    op.create_table(
        "coverage_history",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("at", TIME, server_default=NOW, nullable=False),
        sa.Column("features", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "coverage_history_engine_contract_at_index", "coverage_history", ["engine", "contract", "at"]
    )
    op.create_table(
        "farm",
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("alerts_paused", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("lease_term", sa.Double(), server_default="24", nullable=False),
        sa.Column("coordinator_version", sa.Text, server_default="", nullable=False),
        sa.Column("coordinator_seen_at", TIME, nullable=True),
        sa.Column("broker_seen_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("witness_id", sa.Text, nullable=False),
        sa.Column("operations", sa.BigInteger, nullable=False),
        sa.Column("original_operations", sa.BigInteger, nullable=False),
        sa.Column("variant_count", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("sightings", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text, server_default="", nullable=False),
        sa.Column("link", sa.Text, server_default="", nullable=False),
        sa.Column("merged_into", sa.Text, nullable=True),
        sa.Column("first_version", sa.Text, nullable=False),
        sa.Column("failing_version", sa.Text, nullable=False),
        sa.Column("fixed_version", sa.Text, server_default="", nullable=False),
        sa.Column("imported", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("first_run_id", sa.BigInteger, nullable=True),
        sa.Column("last_run_id", sa.BigInteger, nullable=True),
        sa.Column("first_seen_at", TIME, server_default=NOW, nullable=False),
        sa.Column("last_seen_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["merged_into"], ["findings.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("findings_engine_first_seen_at_index", "findings", ["engine", "first_seen_at"])
    op.create_index("findings_first_run_id_index", "findings", ["first_run_id"])
    op.create_index("findings_first_seen_at_id_index", "findings", ["first_seen_at", "id"])
    op.create_index("findings_last_run_id_index", "findings", ["last_run_id"])
    op.create_index("findings_state_first_seen_at_index", "findings", ["state", "first_seen_at"])
    op.create_table(
        "release_blobs",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "releases",
        sa.Column("number", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("imported", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("summary", JSONB, server_default="{}", nullable=False),
        sa.Column("manifest", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("sha256"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("campaign", sa.Text, nullable=False),
        sa.Column("plan", JSONB, nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("reason", sa.Text, server_default="", nullable=False),
        sa.Column("commit", sa.Text, server_default="", nullable=False),
        sa.Column("scheduled_for", TIME, nullable=True),
        sa.Column("started_at", TIME, server_default=NOW, nullable=False),
        sa.Column("stopped_at", TIME, nullable=True),
        sa.Column("finished_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("runs_campaign_id_index", "runs", ["campaign", "id"])
    op.create_index("runs_finished_at_index", "runs", ["finished_at"])
    op.create_index(
        "runs_never_overlap", "runs", ["campaign"], unique=True, postgresql_where=sa.text("state = 'running'")
    )
    op.create_table(
        "totals",
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("traces", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("operations", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("features", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("target_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("engine", "contract"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("slot", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("started_at", TIME, server_default=NOW, nullable=False),
        sa.Column("seen_at", TIME, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "guidance",
        sa.Column("campaign", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("format", sa.BigInteger, nullable=False),
        sa.Column("snapshot", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["campaign"], ["campaigns.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("campaign", "target"),
    )
    op.create_table(
        "history",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("at", TIME, server_default=NOW, nullable=False),
        sa.Column("action", sa.String(32), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("note", sa.Text, server_default="", nullable=False),
        sa.Column("author", sa.Text, server_default="", nullable=False),
        sa.Column("run_id", sa.BigInteger, nullable=True),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("history_finding_id_index", "history", ["finding_id"])
    op.create_index("history_run_id_index", "history", ["run_id"])
    op.create_table(
        "identities",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("recipe", sa.BigInteger, nullable=False),
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("identities_finding_id_index", "identities", ["finding_id"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("destination", sa.Text, nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("campaign", sa.Text, nullable=False),
        sa.Column("run_id", sa.BigInteger, nullable=True),
        sa.Column("finding_id", sa.Text, nullable=True),
        sa.Column("note", sa.Text, server_default="", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("due_at", TIME, server_default=NOW, nullable=False),
        sa.Column("attempts", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("error", sa.Text, server_default="", nullable=False),
        sa.Column("held_until", TIME, nullable=True),
        sa.Column("sent_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("destination", "kind", "subject"),
    )
    op.create_index("outbox_finding_id_index", "outbox", ["finding_id"])
    op.create_index("outbox_sent_at_index", "outbox", ["sent_at"])
    op.create_index("outbox_unsent", "outbox", ["due_at"], postgresql_where=sa.text("sent_at IS NULL"))
    op.create_table(
        "release_files",
        sa.Column("release", sa.BigInteger, nullable=False),
        sa.Column("path", sa.Text(collation="C"), nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["release"], ["releases.number"]),
        sa.ForeignKeyConstraint(["sha256"], ["release_blobs.sha256"]),
        sa.PrimaryKeyConstraint("release", "path"),
    )
    op.create_table(
        "run_targets",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("run_id", sa.BigInteger, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("pinned_spec", sa.Text, server_default="", nullable=False),
        sa.Column("pinned_reference", sa.Text, server_default="", nullable=False),
        sa.Column("engine", sa.Text, server_default="", nullable=False),
        sa.Column("version", sa.Text, server_default="", nullable=False),
        sa.Column("ancestors", TEXTS, server_default="{}", nullable=False),
        sa.Column("contracts", TEXTS, server_default="{}", nullable=False),
        sa.Column("phase", sa.String(32), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("reason", sa.Text, server_default="", nullable=False),
        sa.Column("first_seed", sa.BigInteger, nullable=False),
        sa.Column("next_seed", sa.BigInteger, nullable=False),
        sa.Column("end_seed", sa.BigInteger, nullable=True),
        sa.Column("seeds_done", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("deadline", TIME, nullable=True),
        sa.Column("leases_done", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("worker_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("seeds_per_second", sa.Double(), server_default="0", nullable=False),
        sa.Column("refused_by", TEXTS, server_default="{}", nullable=False),
        sa.Column("refusal", sa.Text, server_default="", nullable=False),
        sa.Column("unattended_since", TIME, nullable=True),
        sa.Column("has_releases", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("passed", TEXTS, server_default="{}", nullable=False),
        sa.Column("repeat_deaths", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("promise", sa.Double(), server_default="0", nullable=False),
        sa.Column("turn", sa.Double(), server_default="0", nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("run_targets_engine_id_index", "run_targets", ["engine", "id"])
    op.create_index("run_targets_run_id_index", "run_targets", ["run_id"])
    op.create_table(
        "version_results",
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("note", sa.Text, server_default="", nullable=False),
        sa.Column("checked_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.PrimaryKeyConstraint("finding_id", "version"),
    )
    op.create_table(
        "votes",
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("system", sa.Text, nullable=False),
        sa.Column("sides_with", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.PrimaryKeyConstraint("finding_id", "system"),
    )
    op.create_table(
        "witnesses",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("variant", sa.Text, nullable=False),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("contract_digest", sa.Text, nullable=False),
        sa.Column("operations", sa.BigInteger, nullable=False),
        sa.Column("bundle", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["contract_digest"], ["contracts.digest"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("witnesses_identity_variant_index", "witnesses", ["identity", "variant"])
    op.create_table(
        "leases",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("priority", sa.SmallInteger(), nullable=False),
        sa.Column("target_id", sa.BigInteger, nullable=True),
        sa.Column("first_seed", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("end_seed", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("findings", TEXTS, server_default="{}", nullable=False),
        sa.Column("token", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("deaths", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("worker", sa.Text, server_default="", nullable=False),
        sa.Column("reason", sa.Text, server_default="", nullable=False),
        sa.Column("created_at", TIME, server_default=NOW, nullable=False),
        sa.Column("published_at", TIME, nullable=True),
        sa.Column("claimed_at", TIME, nullable=True),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("finished_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["target_id"], ["run_targets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("leases_target_id_state_index", "leases", ["target_id", "state"])
    op.create_index(
        "leases_unfinished", "leases", ["state"], postgresql_where=sa.text("state IN ('waiting', 'held')")
    )
    op.create_table(
        "tallies",
        sa.Column("target_id", sa.BigInteger, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("witnessed", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("traces", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("operations", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("succeeded", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("unsupported", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("unspecified", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("mismatches", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("unshrunk", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("unconfirmed", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("faults", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("refused", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("cpu_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("repeat_cpu_seconds", sa.Double(), server_default="0", nullable=False),
        sa.ForeignKeyConstraint(["target_id"], ["run_targets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("target_id", "contract"),
    )
    op.create_table(
        "variants",
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("witness_id", sa.Text, nullable=False),
        sa.Column("sightings", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("first_run_id", sa.BigInteger, nullable=True),
        sa.Column("first_seen_at", TIME, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"]),
        sa.ForeignKeyConstraint(["witness_id"], ["witnesses.id"]),
        sa.PrimaryKeyConstraint("identity", "id"),
    )
    op.create_index("variants_finding_id_index", "variants", ["finding_id"])
    op.create_index("variants_first_run_id_index", "variants", ["first_run_id"])
    op.create_index("variants_witness_id_index", "variants", ["witness_id"])
    op.create_table(
        "live_seeds",
        sa.Column("lease_id", sa.BigInteger, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("reference", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("operations", sa.BigInteger, server_default="0", nullable=False),
        sa.Column("replayed", sa.Boolean(), server_default="false", nullable=False),
        sa.Column("finding_id", sa.Text, nullable=True),
        sa.Column("bundle", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["lease_id"], ["leases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("lease_id"),
    )
    op.execute("INSERT INTO farm (id) VALUES (1)")
