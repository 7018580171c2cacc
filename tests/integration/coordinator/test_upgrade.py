"""The database of a farm that ran on the first release upgrades, opens whole and carries on."""

import gzip
import json
import subprocess

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from folders import STORED
from msgspec.structs import replace
from sqlalchemy import MetaData, select, text
from stepped_farm import SteppedFarm, searched

from counterfarm.coordinator.campaigns.control import start_campaign
from counterfarm.corpus.database import Database
from counterfarm.corpus.findings import find, witness_bundle
from counterfarm.corpus.plan import MESSAGE_KINDS
from counterfarm.corpus.tables import (
    Alert,
    Base,
    Campaign,
    Farm,
    Finding,
    Identity,
    LeaseKind,
    Run,
    Witness,
)
from counterfarm.dashboards.access import Access
from counterfarm.dashboards.app import create_app
from counterfarm.engine.model.bundle import RECIPE, short_hash
from counterfarm.engine.shrink import pipeline
from counterfarm.toolbox import programs
from counterfarm.workers import rechecking

DUMP = STORED / "release-1" / "farm.sql.gz"
SENT_ALERT = """
    INSERT INTO outbox (destination, kind, subject, campaign, sent_at)
    VALUES ('${HOOK}', 'missed', 'a night', 'nightly', now())
"""


def contents(database, tables):
    with database.begin() as session:
        return {
            table.name: session.execute(select(table).order_by(*table.primary_key)).all() for table in tables
        }


def restored(postgres_url):
    psql = programs.postgres().path.resolve().with_name("psql")
    restore = [psql, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", postgres_url]
    subprocess.run(restore, input=gzip.decompress(DUMP.read_bytes()), check=True, stdout=subprocess.DEVNULL)
    return Database(postgres_url, pooled=False)


def test_a_farm_of_the_first_release_upgrades_and_carries_on(postgres_url, tmp_path):
    database, old = restored(postgres_url), MetaData()
    with database.begin() as session:
        session.execute(text(SENT_ALERT))
    old.reflect(database.engine, only=lambda name, _: name in Base.metadata.tables)
    before = contents(database, old.tables.values())

    database.migrate()

    database.check()
    assert contents(database, old.tables.values()) == before
    with database.begin() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        witnesses = session.scalars(select(Witness.id)).all()
        assert witnesses and [witness_bundle(session, name).id for name in witnesses] == witnesses
        alert = session.scalars(select(Alert)).one()
        assert alert.counted_at == [alert.sent_at]
        pages = ["/", "/matrix", "/metrics", "/releases/1"]
        for section, key in (("campaigns", Campaign.name), ("runs", Run.id), ("findings", Finding.id)):
            pages += [f"/{section}/{name}" for name in session.scalars(select(key))]
    client = create_app(database, Access()).test_client()
    assert [page for page in pages if client.get(page, follow_redirects=True).status_code != 200] == []

    farm = SteppedFarm(database, tmp_path)
    run = farm.do(start_campaign, "nightly").id
    while (job := farm.searching()).kind is not LeaseKind.SEARCH:
        farm.work(job)
    result = searched(job)
    result.tallies["crud"].unexamined, result.tallies["crud"].unparsed = 2, 3
    farm.commit(job, result)
    total = farm.do(lambda session: session.get_one(Run, run).targets[0].total)
    assert (total.unexamined, total.unparsed) == (2, 3)


def test_its_next_run_announces_no_known_bug_although_every_identity_changes(
    postgres_url, tmp_path, monkeypatch
):
    met_again = []

    def next_recipe(*arguments):
        """Shrink and name a witness as a later recipe would. The run's search then meets the result."""
        found = pipeline.minimize(*arguments)
        mark = found.fingerprint
        renamed = {"identity": short_hash(mark.identity), "variant": short_hash(mark.variant)}
        met_again.append(replace(found, fingerprint=replace(mark, recipe=RECIPE + 1, **renamed)))
        return met_again[-1]

    monkeypatch.setattr(rechecking, "minimize", next_recipe)
    monkeypatch.setattr(rechecking, "RECIPE", RECIPE + 1)
    database = restored(postgres_url)
    decisions = text("SELECT id, state, reason, link, merged_into FROM findings ORDER BY id")
    with database.begin() as session:
        before = session.execute(decisions).all()
    database.migrate()
    farm = SteppedFarm(database, tmp_path)
    ids = [name for table in (Finding, Identity, Witness) for name in farm.rows(select(table.id))]
    homes = farm.do(lambda session: [find(session, name).id for name in ids])
    farm.change(Farm, lease_term=3600)

    run = farm.start("starter", targets=["turso@0.8.4"], notify=["json://127.0.0.1/"])
    farm.finish_for_real(run, met_again)

    assert farm.rows(select(Run.reason).where(Run.id == run)) == [""]
    assert len(met_again) > 10 and not {each.fingerprint.identity for each in met_again} & set(ids)
    assert farm.do(lambda session: session.execute(decisions).all()) == before
    assert farm.do(lambda session: [find(session, name).id for name in ids]) == homes
    assert farm.rows(select(Alert.kind)) == []


def test_a_destination_that_took_every_kind_of_alert_gets_the_new_kinds(postgres_url):
    every = ["new", "regressed", "fixed", "missed", "inconclusive", "variants"]
    notify = json.dumps([{"url": "${A}", "kinds": every}, {"url": "${B}", "kinds": ["fixed"]}])
    database = restored(postgres_url)
    with database.begin() as session:
        store = "UPDATE campaigns SET plan = jsonb_set(plan, '{notify}', CAST(:notify AS jsonb))"
        session.execute(text(store), {"notify": notify})
    database.migrate()
    with database.begin() as session:
        plan = session.get_one(Campaign, "nightly").plan
    assert [each.kinds for each in plan.notify] == [MESSAGE_KINDS, ("fixed",)]
