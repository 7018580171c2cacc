"""How a test opens each SQL engine, through the engine's own Python package."""

import keyword

from msgspec import Struct

from ..engine.bundle import Bundle
from .literals import python_literal
from .sql_story import Story
from .witness_text import InexpressibleError


class Driver(Struct, frozen=True, kw_only=True):
    module: str
    connect: str  # An expression. `DATABASE` in it stands for the file, or for ":memory:".
    error: str  # The class of every error that a statement can raise.
    package: str = ""  # On PyPI, where its releases are the engine's.
    prepare: tuple[str, ...] = ()  # Lines that follow the connection, `db`.
    tidy: tuple[str, ...] = ()  # Lines that come before it is closed.
    fetch: tuple[str, ...] = ("return db.cursor().execute(sql).fetchall()",)
    survived: str = ""  # Where a crash arrives as an error: true if `raised` was an ordinary one.
    needs: tuple[str, ...] = ()  # Imports from the standard library.


_FETCH_IF_ANY = (
    "cursor = db.cursor()",
    "cursor.execute(sql)",
    "return [tuple(row) for row in cursor.fetchall()] if cursor.description else []",
)

SQLITE = Driver(module="apsw", package="apsw", connect="apsw.Connection(DATABASE)", error="apsw.Error")
TURSO = Driver(
    module="turso",
    package="pyturso",
    connect="turso.connect(DATABASE, isolation_level=None)",
    error="turso.Error",
)
OLD_TURSO = Driver(
    module="turso",
    package="pyturso",
    connect="turso.connect(DATABASE)",
    error="Exception",
    fetch=(
        "# The comment keeps pyturso from opening a transaction of its own.",
        'return db.cursor().execute("/**/ " + sql).fetchall()',
    ),
)
DUCKDB = Driver(
    module="duckdb",
    package="duckdb",
    connect="duckdb.connect(DATABASE)",
    error="duckdb.Error",
    fetch=("return db.execute(sql).fetchall()",),
    survived="not isinstance(raised.value, (duckdb.InternalException, duckdb.FatalException))",
)
POSTGRES = Driver(
    module="psycopg",
    connect='psycopg.connect(os.environ.get("DATABASE_URL", ""), autocommit=True)',
    error="psycopg.Error",
    prepare=(
        'schema = f"test_{uuid.uuid4().hex}"',
        'db.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")',
    ),
    tidy=("db.rollback()", 'db.execute(f"DROP SCHEMA {schema} CASCADE")'),
    fetch=_FETCH_IF_ANY,
    survived="not db.broken",
    needs=("import os", "import uuid"),
)

_BUILT_IN = {
    "sqlite": SQLITE,
    "mutant": SQLITE,
    "turso": TURSO,
    "duckdb": DUCKDB,
    "postgres": POSTGRES,
    "postgresql": POSTGRES,
}


def _dbapi(module: str, dsn: str) -> Driver:
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        raise InexpressibleError(f"{python_literal(module)} is not the name of a module")
    return Driver(
        module=module,
        connect=f'{module}.connect(os.environ.get("DSN", {python_literal(dsn)}))',
        error=f'getattr({module}, "Error", Exception)',
        prepare=(
            "# Each statement commits by itself, unless the test begins a transaction.",
            'for name, value in (("isolation_level", None), ("autocommit", True)):',
            "    with suppress(AttributeError):",
            "        setattr(db, name, value)",
        ),
        fetch=_FETCH_IF_ANY,
        needs=("import os", "from contextlib import suppress"),
    )


def driver_for(story: Story, bundle: Bundle) -> Driver:
    spec = story.spec
    if spec.name == "dbapi":
        return _dbapi(spec.address, spec.options.get("dsn", ":memory:"))
    if spec.name == "turso" and bundle.target.version.startswith("0.3."):
        return OLD_TURSO
    return _BUILT_IN[spec.name]
