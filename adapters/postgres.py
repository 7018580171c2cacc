"""Postgres: a private server, or a scratch schema on the user's."""

import secrets
from abc import abstractmethod
from contextlib import ExitStack
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from ..engine.errors import InputError
from ..engine.system import SystemInfo
from ..engine.trace import Plan
from ..toolbox import programs
from ..toolbox.builds import local_build
from ..toolbox.servers import Postgres
from .child import Launch
from .environment import bare_environment, callers_environment
from .fence import Fence
from .scratch_schema import CONNECT_SECONDS, ScratchSchema
from .spec import LATEST, Spec
from .sql import HostedSqlEngine, Withheld, python_host
from .supervisor import DEADLINE_SECONDS, PATIENCE

MAJORS = ["14", "15", "16", "17", "18"]
TESTER = "tester"  # The private server's unprivileged role, and its database.

# Every trace creates and drops its tables, so the catalogs need vacuuming often. Nothing needs to last.
_PRIVATE_SETTINGS = {
    "autovacuum_naptime": "5",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
    "max_wal_size": "128MB",
    "temp_file_limit": "1GB",
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
}
_SESSION_SETTINGS = {
    "jit": "off",
    "client_min_messages": "error",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    "synchronous_commit": "off",
    "client_connection_check_interval": "1000",  # A busy backend ends soon after its client.
}
# With these off the planner makes nearly twice as many distinct plans of the same queries.
_USUAL_PLANS = ("enable_seqscan", "enable_hashjoin", "enable_hashagg")


class _PostgresEngine(HostedSqlEngine):
    dialect = "postgres"
    needs_transactions = True

    def __init__(self, spec: Spec, slot: int) -> None:
        self._held = ExitStack()
        try:
            self._open(spec, slot)
        except BaseException:
            self.close()
            raise
        self.abilities = self.promised()

    @abstractmethod
    def _open(self, spec: Spec, slot: int) -> None: ...

    def _enter(
        self, spec: Spec, slot: int, url: str, environment: dict[str, str], purge: list[str]
    ) -> ScratchSchema:
        """`purge` removes what a script may have made outside the schema."""
        schema = ScratchSchema(url, str(spec))
        self._held.callback(schema.close)
        # The supervisor's deadline comes first. This one ends a statement whose client has been killed.
        seconds = float(spec.options.get("deadline", DEADLINE_SECONDS)) * (PATIENCE + 2)
        settings = _SESSION_SETTINGS | {"statement_timeout": str(round(seconds * 1000))}
        if spec.options.get("planner") == "alternate":
            settings |= dict.fromkeys(_USUAL_PLANS, "off")
        self.start(
            spec,
            slot,
            Launch(python_host("postgres_driver"), environment),
            address=make_conninfo(url, connect_timeout=CONNECT_SECONDS, client_encoding="UTF8"),
            schema=schema.name,
            settings=settings,
            reset=schema.reset,
            purge=purge,
        )
        self._held.callback(self.supervisor.close)
        return schema

    def close(self) -> None:
        self._held.close()


class PostgresServer(_PostgresEngine):
    def _open(self, spec: Spec, slot: int) -> None:
        schema = self._enter(spec, slot, spec.address, callers_environment(slot), purge=[])
        self._fence = Fence(self.dialect, schemas=schema.other_schemas)
        self.info = SystemInfo("postgres", schema.version, str(spec), f"postgres {schema.version}")

    def withheld(self, plan: Plan, statements: list[str]) -> Withheld:
        return self._fence.refusals(statements)


class PrivatePostgres(_PostgresEngine):
    def _open(self, spec: Spec, slot: int) -> None:
        program = _program(spec)
        server = self._held.enter_context(Postgres(program=program, options=_PRIVATE_SETTINGS))
        password = secrets.token_hex(16)
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"CREATE ROLE {TESTER} LOGIN PASSWORD '{password}'".encode())
            connection.execute(f"CREATE DATABASE {TESTER} OWNER {TESTER}".encode())
        url = make_conninfo(server.url_of(TESTER), user=TESTER, password=password)
        version = self._enter(spec, slot, url, bare_environment(), purge=[f"DROP OWNED BY {TESTER}"]).version
        hashes = {}
        if spec.path:
            build = local_build(program.path.parent)
            version, hashes = build.version, {"postgres": build.content_hash}
        self.info = SystemInfo("postgres", version, str(spec), f"postgres {version}", hashes)

    @classmethod
    def pin(cls, spec: Spec) -> Spec:
        if spec.version == LATEST:
            spec = spec.at(MAJORS[-1])
        if spec.version and not (spec.version.isdecimal() and int(spec.version) >= int(MAJORS[0])):
            raise InputError(f"{spec}: name a major version from {MAJORS[0]}, such as postgres@{MAJORS[-1]}.")
        program = _program(spec)
        return spec if spec.path else spec.at(str(program.major))

    @classmethod
    def versions(cls) -> list[str]:
        return MAJORS


def _program(spec: Spec) -> programs.Program:
    if not spec.path:
        return programs.postgres(int(spec.version) if spec.version else None)
    for folder in (Path(spec.path, "bin"), Path(spec.path)):
        if all((folder / command).is_file() for command in programs.POSTGRES.commands):
            return programs.Program(folder / "postgres", "")
    raise InputError(f"{spec.path}: there is no bin/postgres and bin/initdb here. Give the build's --prefix.")
