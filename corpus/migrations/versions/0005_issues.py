"""The issues that the farm has filed, and the new kinds of alert for destinations that took every kind."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

EARLIER_KINDS = {"new", "regressed", "fixed", "missed", "inconclusive", "variants"}


def _extend_kinds(table: str, key: str, condition: str) -> None:
    """A plan lists a destination's kinds even where its file named none. Without the list, it gets all."""
    connection = op.get_bind()
    rows = connection.execute(sa.text(f"SELECT {key}, plan -> 'notify' FROM {table} WHERE {condition}"))
    store = (
        f"UPDATE {table} SET plan = jsonb_set(plan, '{{notify}}', CAST(:notify AS jsonb)) WHERE {key} = :key"
    )
    for name, notify in rows.all():
        if taking_all := [each for each in notify or () if set(each.get("kinds", ())) == EARLIER_KINDS]:
            for destination in taking_all:
                del destination["kinds"]
            connection.execute(sa.text(store), {"notify": json.dumps(notify), "key": name})


def upgrade() -> None:
    op.create_table(
        "issues",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("campaign", sa.Text, nullable=False),
        sa.Column("destination", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("api_url", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="issues_pkey"),
        sa.ForeignKeyConstraint(["finding_id"], ["findings.id"], name="issues_finding_id_fkey"),
    )
    op.create_index("issues_finding_id_index", "issues", ["finding_id"])
    op.create_index("issues_url_index", "issues", ["url"])
    op.add_column("outbox", sa.Column("issue_id", sa.BigInteger))
    op.create_foreign_key("outbox_issue_id_fkey", "outbox", "issues", ["issue_id"], ["id"])
    _extend_kinds("campaigns", "name", "true")
    _extend_kinds("runs", "id", "state = 'running'")
