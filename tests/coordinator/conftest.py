import pytest
from desk import Desk

from counterfarm.coordinator import progress, recovery
from counterfarm.coordinator.alerts import sending
from counterfarm.corpus.database import Database, farm_row


@pytest.fixture
def desk(postgres_url, tmp_path, monkeypatch, configure):
    """No lease expires by itself, and the server counts as long up."""
    for module in (progress, recovery, sending):
        monkeypatch.setattr(module, "settled", lambda session, seconds: True)
    configure(database_url=postgres_url, public_url="https://farm.example")
    database = Database(postgres_url)
    database.migrate()
    with database.begin() as session:
        farm_row(session).lease_term = 3600
    yield Desk(database, tmp_path)
    database.engine.dispose()
