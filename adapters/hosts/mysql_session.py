"""What the adapter and the driver do on a MySQL server: connect, and empty or drop a scratch database."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import pymysql
from pymysql.cursors import SSCursor

CONNECT_SECONDS = 10
_MOST_LISTED = 1_000_000


def connect(arguments: dict[str, Any]) -> Any:
    """Open a connection that sends one statement at a time, and never reads a file for the server."""
    usual = {"connect_timeout": CONNECT_SECONDS, "ssl_disabled": "unix_socket" in arguments}
    # PyMySQL would encode a password as Latin-1.
    password = arguments.get("password", "").encode()
    return pymysql.connect(**{**usual, **arguments, "password": password}, autocommit=True)


def fetch(connection: Any, statement: str, most_rows: int = _MOST_LISTED) -> list[Any]:
    """Run a statement and return its first rows. The others are read and not kept."""
    with connection.cursor(SSCursor) as cursor:
        cursor.execute(statement)
        return list(cursor.fetchmany(most_rows)) if cursor.description else []


def drop_database(connection: Any, name: str) -> None:
    """Drop a scratch database. A statement whose client was killed may still run there, and hold locks."""
    running = (
        "SELECT id FROM information_schema.processlist"
        f" WHERE db = '{name}' AND command = 'Query' AND id <> connection_id()"
    )
    with suppress(pymysql.Error):  # It has ended meanwhile, or the server only speaks MySQL's protocol.
        for (thread,) in fetch(connection, running):
            fetch(connection, f"KILL QUERY {thread:d}")
    fetch(connection, f"DROP DATABASE IF EXISTS {name}")


def empty_database(connection: Any, name: str) -> None:
    """Make a scratch database anew, and make it the one in which bare names are found."""
    drop_database(connection, name)
    fetch(connection, f"CREATE DATABASE {name}")
    connection.select_db(name)
