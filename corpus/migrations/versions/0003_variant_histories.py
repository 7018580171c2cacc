"""What each variant of a finding did on each version."""

# Alembic loads this file by its path, so it imports by the installed name, which pyright does not know.
# pyright: reportMissingImports=false

from contextlib import suppress

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from counterfarm.corpus.search_words import search_words
from counterfarm.corpus.tables.base import Prose
from counterfarm.engine.compare.severity import Severity, severity_of
from counterfarm.engine.errors import InputError
from counterfarm.engine.loading.bundle_file import decode_bundle

revision = "0003"
down_revision = "0002"

NOTES = {
    "findings": ["split_from", "words"],
    "variants": ["new_identity", "new_id", "failing_version", "fixed_version", "merged_from"],
    "outbox": ["title", "version", "passes_on"],
    "leases": ["version"],
}
LISTS = {"findings": ["kinds", "contracts"], "variants": ["titles"]}
REQUIRED = {"kind": sa.String(32), "contract": sa.Text, "severity": sa.String(32)}
FLAGS = {"variants": ["pending", "pinned"], "witnesses": ["replayed"]}

# A variant starts in its finding's state. The next run gives it its own.
STATES = """
    UPDATE variants SET failing_version = findings.failing_version, fixed_version = findings.fixed_version,
        kind = findings.kind, contract = findings.contract, severity = findings.severity,
        state = CASE WHEN findings.state IN ('accepted', 'rejected') THEN 'open' ELSE findings.state END
    FROM findings WHERE findings.id = finding_id
"""
# Only the version that a variant's witness was recorded on is evidence about that variant.
RESULTS = """
    INSERT INTO variant_results (identity, variant, version, verdict, note, witness_id, presumed, checked_at)
    SELECT variants.identity, variants.id, results.version, verdict, '', witnesses.id, witnesses.id IS NULL,
        checked_at
    FROM variants JOIN version_results AS results USING (finding_id)
    LEFT JOIN witnesses
        ON witnesses.id = witness_id AND witnesses.version = results.version AND verdict = 'witnessed'
"""
MERGES = """
    UPDATE variants SET merged_from = findings.id FROM findings
    WHERE merged_into = finding_id AND (findings.id = identity OR findings.witness_id = variants.witness_id)
"""
SPLITS = """
    UPDATE findings SET split_from = right(note, 12) FROM history
    WHERE finding_id = findings.id AND action = 'split' AND note LIKE '% split from %'
"""
PINS = """
    UPDATE variants SET pinned = true FROM history
    WHERE history.finding_id = variants.finding_id AND first_seen_at <= history.at
        AND (action = 'merged' OR (action = 'split' AND note LIKE '% split from %'))
"""
# Its search would meet known bugs before a replay has given them their new identities.
STOP_RUNS = "UPDATE runs SET stopped_at = coalesce(stopped_at, now()) WHERE state = 'running'"
FORGET_PASSES = "UPDATE run_targets SET passed = '{}' WHERE verdict IS NULL"

WITNESSES = sa.text("SELECT id, bundle FROM witnesses WHERE identity = :identity AND variant = :id")
DESCRIBE_VARIANT = sa.text("""
    UPDATE variants SET kind = :kind, contract = :contract, severity = :severity, titles = :titles
    WHERE identity = :identity AND id = :id
""").bindparams(sa.bindparam("titles", type_=ARRAY(Prose)))
FINDINGS = sa.text("""
    SELECT findings.id, findings.target, findings.reason, array_agg(merged.id) AS merged
    FROM findings LEFT JOIN findings AS merged ON merged.merged_into = findings.id
    WHERE findings.merged_into IS NULL GROUP BY findings.id
""")
DESCRIBE_FINDING = sa.text("""
    UPDATE findings SET kinds = :kinds, contracts = :contracts, severity = :severity, words = :words
    WHERE id = :id
""").bindparams(sa.bindparam("words", type_=Prose))


def _describe_variant(connection: sa.Connection, variant: dict) -> dict:
    """Store what a variant's witnesses say of it. A damaged one leaves it the values of its finding."""
    titles = {variant["title"]}
    for name, data in connection.execute(WITNESSES, variant):
        with suppress(InputError):
            bundle = decode_bundle(bytes(data))
            titles.add(bundle.fingerprint.title)
            if name == variant["witness_id"]:
                variant |= {"kind": bundle.mismatch.kind.value, "contract": bundle.contract.name}
                variant["severity"] = severity_of(bundle).value
    variant["titles"] = sorted(titles)
    connection.execute(DESCRIBE_VARIANT, variant)
    return variant


def _describe_findings(connection: sa.Connection) -> None:
    for finding in connection.execute(FINDINGS).all():
        rows = connection.execute(
            sa.text("SELECT * FROM variants WHERE finding_id = :id"), {"id": finding.id}
        )
        variants = [_describe_variant(connection, dict(row)) for row in rows.mappings().all()]
        titles = [title for variant in variants for title in variant["titles"]]
        texts = [finding.id, finding.target, finding.reason, *filter(None, finding.merged), *titles]
        described = {
            "kinds": sorted({variant["kind"] for variant in variants}),
            "contracts": sorted({variant["contract"] for variant in variants}),
            "severity": min((variant["severity"] for variant in variants), key=list(Severity).index),
            "words": " ".join(search_words(*texts)),
        }
        connection.execute(DESCRIBE_FINDING, described | {"id": finding.id})


def upgrade() -> None:
    for table, names in NOTES.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text, server_default="", nullable=False))
    for table, names in FLAGS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Boolean, server_default="false", nullable=False))
    for table, names in LISTS.items():
        for name in names:
            op.add_column(table, sa.Column(name, ARRAY(sa.Text), server_default="{}", nullable=False))
    for name, column_type in REQUIRED.items():
        op.add_column("variants", sa.Column(name, column_type))
    op.add_column(
        "findings", sa.Column("severity", sa.String(32), server_default="wrong_result", nullable=False)
    )
    op.add_column("variants", sa.Column("state", sa.String(32), server_default="open", nullable=False))
    op.add_column("identities", sa.Column("cause", JSONB))
    op.add_column("outbox", sa.Column("witness_id", sa.Text))
    op.create_foreign_key("outbox_witness_id_fkey", "outbox", "witnesses", ["witness_id"], ["id"])
    op.create_table(
        "variant_results",
        sa.Column("identity", sa.Text),
        sa.Column("variant", sa.Text),
        sa.Column("version", sa.Text),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("note", sa.Text, server_default="", nullable=False),
        sa.Column("witness_id", sa.Text),
        sa.Column("presumed", sa.Boolean, server_default="false", nullable=False),
        sa.Column("checked_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.PrimaryKeyConstraint("identity", "variant", "version", name="variant_results_pkey"),
        sa.ForeignKeyConstraint(
            ["identity", "variant"],
            ["variants.identity", "variants.id"],
            name="variant_results_identity_variant_fkey",
        ),
        sa.ForeignKeyConstraint(
            ["witness_id"], ["witnesses.id"], name="variant_results_witness_id_fkey", ondelete="SET NULL"
        ),
    )
    op.create_index("variant_results_witness_id_index", "variant_results", ["witness_id"])
    op.create_index("outbox_witness_id_index", "outbox", ["witness_id"])
    op.create_index("variants_new_identity_index", "variants", ["new_identity"])
    op.create_index("witnesses_replayed", "witnesses", ["created_at"], postgresql_where="replayed")
    op.create_index(
        "findings_merged", "findings", ["merged_into"], postgresql_where="merged_into IS NOT NULL"
    )
    for statement in (STATES, RESULTS, MERGES, SPLITS, PINS, STOP_RUNS, FORGET_PASSES):
        op.execute(statement)
    _describe_findings(op.get_bind())
    for name in REQUIRED:
        op.alter_column("variants", name, nullable=False)
