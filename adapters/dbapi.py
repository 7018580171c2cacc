"""Any PEP 249 driver in a known dialect. What the engine accepts is learned by probing."""

import re
import secrets
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ..engine.errors import InputError, MachineryError
from ..engine.observation import ErrorClass, Observation, Outcome
from ..engine.relational.table import named
from ..engine.system import SystemInfo
from ..engine.trace import Plan
from .calls.turns import Turns
from .child import Launch
from .duckdb import ALIGNMENT
from .environment import callers_environment
from .error_classes import DECLINED
from .fence import REFUSED, Fence
from .private_names import is_plain, names_in, with_prefix
from .probing import plain_plan
from .spec import Spec
from .sql import HostedSqlEngine, Withheld, python_host
from .transactions import silent_steps

FOREIGN_KEYS = "PRAGMA foreign_keys=ON"
_SETTINGS = {
    "sqlite": [FOREIGN_KEYS],
    "postgres": ["SET jit = off", "SET extra_float_digits = 1"],
    "duckdb": [f"SET {name} = {value}" for name, value in ALIGNMENT.items()],
}
# These act on a whole database, the user's tables included. AUTOINCREMENT adds a table for good.
_WHOLE_DATABASE = named(("upkeep", "analyze", "autoincrement"))
_FATAL = (Outcome.CRASH, Outcome.HANG)


class DbApi(HostedSqlEngine):
    """A database that outlives its connection is the user's, so a trace gets a corner of its own in it."""

    rules = (
        *DECLINED,
        (None, r"database (table |schema )?is (locked|busy)"),
        # An engine that we do not know has words of its own.
        (ErrorClass.TRANSACTION, r"^(Operational|Programming|Database)Error.*(transaction|savepoint)"),
    )

    def __init__(self, spec: Spec, slot: int) -> None:
        self.dialect = spec.options.get("dialect", "sqlite")
        self._corner = f"counterfarm_{secrets.token_hex(6)}"
        self._tidy: list[str] = []
        dsn = spec.options.get("dsn", "" if self.dialect == "postgres" else ":memory:")
        # A file has one writer at a time, and an answer must not depend on what other jobs are doing.
        self._turns = Turns(dsn, slot, limit=int(self.dialect != "postgres" and dsn != ":memory:"))
        launch = Launch(python_host("dbapi_driver", isolated=False), callers_environment(slot))
        hello = {"module": spec.address, "dsn": dsn, "dialect": self.dialect, "marker": self._corner}
        with self._turns.take():
            self.start(spec, slot, launch, settings=_SETTINGS[self.dialect], **hello)
        greeting = self.supervisor.greeting
        engine = f"dbapi:{spec.address}"
        self.info = SystemInfo(engine, greeting.version, str(spec), f"{engine} {greeting.version}".strip())
        self._learn(greeting.details)
        self.abilities = self.probed()

    def _learn(self, details: dict[str, Any]) -> None:
        self._shared: bool = details["shared"]
        self._listed = details["names"] is not None
        names = details["names"] or ()
        self._fence = Fence(self.dialect, **{"names" if self.dialect == "sqlite" else "schemas": names})
        self._generated_fence = Fence(self.dialect) if self.dialect == "sqlite" else self._fence
        self.needs_transactions = self.dialect != "sqlite" or not details["autocommit"]
        self.lacks = frozenset({"reopen"}) | (_WHOLE_DATABASE if self._shared else frozenset())
        if self.dialect == "sqlite" and FOREIGN_KEYS not in details["settings"]:
            self.lacks |= {"references"}
        if self.needs_transactions:
            self.lacks |= {"insert_or_rollback", "update_or_rollback"}  # They end a transaction unseen.

    @classmethod
    def pin(cls, spec: Spec) -> Spec:
        if not re.fullmatch(r"(?!\d)\w+(\.\w+)*", spec.address):
            raise InputError(
                f'{spec}: "{spec.address}" is not the name of a module. Write it as {spec.entry.example}.'
            )
        return spec

    def request(self, plan: Plan) -> dict[str, Any]:
        request = super().request(plan)
        corner, prepare = self._corner, []
        if self._shared and self.dialect == "sqlite":
            names = names_in(plan, request["steps"])
            request["steps"] = [with_prefix(text, names, f"{corner}_") for text in request["steps"]]
            self._tidy = [
                f'DROP {kind} IF EXISTS "{corner}_{name}"' for name in names for kind in ("VIEW", "TABLE")
            ]
        elif self._shared:
            prepare = [f"CREATE SCHEMA {corner}", f"SET search_path = '{corner}'"]
            self._tidy = [f"DROP SCHEMA IF EXISTS {corner} CASCADE"]
        if self.dialect == "duckdb":
            request["silent"] = silent_steps(plan)
        return {**request, "prepare": prepare, "tidy": self._tidy}

    def withheld(self, plan: Plan, statements: list[str]) -> Withheld:
        if not self._shared:
            return {}
        # Its tables have all been renamed, and its columns may share a name with anything of the user's.
        if is_plain(plan):
            return self._generated_fence.refusals(statements)
        return (
            self._fence.refusals(statements)
            if self._listed
            else dict.fromkeys(range(len(statements)), REFUSED)
        )

    def execute(self, plan: Plan, *, as_evidence: bool) -> list[Observation]:
        if not self._shared:
            return super().execute(plan, as_evidence=as_evidence)
        with self._turns.take():
            try:
                observations = super().execute(plan, as_evidence=as_evidence)
            except BaseException:
                self._tidy_up()
                raise
            if observations and observations[-1].outcome in _FATAL:
                self._tidy_up()
        corner = re.compile(f"{self._corner}[_.]?")
        return [
            replace(one, message=corner.sub("", one.message)) if one.message else one for one in observations
        ]

    def _tidy_up(self) -> None:
        """After a trace that its child did not finish."""
        with suppress(MachineryError):
            self.supervisor.run({**super().request(plain_plan(())), "prepare": [], "tidy": self._tidy})

    def close(self) -> None:
        super().close()
        self._turns.close()
