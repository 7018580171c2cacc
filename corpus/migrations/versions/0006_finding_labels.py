"""A finding's assignee, the severity that a person chose, and the order that puts the gravest first."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

URGENCY = (
    "CASE WHEN state IN ('fixed', 'rejected') THEN 0 ELSE 5 END + CASE severity"
    " WHEN 'data' THEN 4 WHEN 'wrong_result' THEN 3 WHEN 'crash' THEN 2 WHEN 'error' THEN 1 ELSE 0 END"
)


def upgrade() -> None:
    for column in (
        sa.Column("derived_severity", sa.String(32), server_default="wrong_result", nullable=False),
        sa.Column("severity_override", sa.String(32)),
        sa.Column("assignee", sa.Text),
        sa.Column("urgency", sa.BigInteger, sa.Computed(URGENCY, persisted=True), nullable=False),
    ):
        op.add_column("findings", column)
    for columns in (["urgency", "first_seen_at", "id"], ["severity"], ["assignee"]):
        op.create_index(f"findings_{'_'.join(columns)}_index", "findings", columns)
    op.execute("UPDATE findings SET derived_severity = severity")
