"""Each target's base, each new finding's verdict on it, and what an alert had said before its follow-up."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("run_targets", sa.Column("base", JSONB))
    op.add_column("outbox", sa.Column("outdated_evidence", ARRAY(sa.Text)))
    op.create_index(
        "outbox_outdated", "outbox", ["run_id"], postgresql_where=sa.text("outdated_evidence IS NOT NULL")
    )
    op.create_table(
        "origins",
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("target_id", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("note", sa.Text, server_default="", nullable=False),
        sa.Column("culprit", JSONB),
        sa.Column("stage", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.PrimaryKeyConstraint("finding_id", name="origins_pkey"),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"], name="origins_finding_id_fkey"),
        sa.ForeignKeyConstraint(
            ["target_id"], ["run_targets.id"], name="origins_target_id_fkey", ondelete="CASCADE"
        ),
    )
    op.create_index("origins_waiting", "origins", ["target_id"], postgresql_where=sa.text("stage <> 'told'"))
