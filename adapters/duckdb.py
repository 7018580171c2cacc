"""DuckDB, through its Python package."""

from typing import Any

from ..engine.system import Difference
from ..engine.trace import Plan
from .releases import Package, PublishedEngine
from .spec import Spec
from .transactions import silent_steps

PACKAGE = Package("duckdb", "duckdb", oldest="0.9.1", driver="duckdb_driver")

# Settings that give DuckDB SQLite's meaning. A release that lacks one has no need of it.
ALIGNMENT = {
    "integer_division": "true",
    "default_null_order": "'nulls_first_on_asc_last_on_desc'",
    "ieee_floating_point_ops": "false",
    "error_on_division_by_zero": "false",
}

DIFFERENCES = (
    Difference(
        "eager-constraint-checks",
        "Older releases check unique indexes early, so a key cannot return in the transaction that freed it.",
        "https://duckdb.org/docs/0.10/sql/indexes.html",
        message="If this is an unexpected constraint violation",
    ),
)


class DuckDB(PublishedEngine):
    package = PACKAGE
    dialect = "duckdb"
    needs_transactions = True
    differences = DIFFERENCES

    def __init__(self, spec: Spec, slot: int) -> None:
        release = PACKAGE.release(spec)
        self.info = release.info
        self.start(spec, slot, release.launch, alignment=ALIGNMENT)
        self.abilities = self.probed()

    def request(self, plan: Plan) -> dict[str, Any]:
        return {**super().request(plan), "silent": silent_steps(plan)}
