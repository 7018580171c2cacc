"""A limit on instances. Every trace begins with a reset, so jobs that share data take turns, a trace each."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...engine.errors import MachineryError
from ...toolbox.installs import locked
from ...toolbox.settings import settings


class Turns:
    """A file lock orders this machine's jobs, and a lock in the farm's database those of all its workers."""

    def __init__(self, resource: str, slot: int, limit: int) -> None:
        self._limit = limit
        self.seat = slot % limit if limit else slot
        self._key = hashlib.sha256(f"{resource} {self.seat}".encode()).hexdigest()[:15]
        self._farm: Any = None

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._limit:
            yield
            return
        with locked(settings().cache / "turns" / self._key):
            self._tell_farm("pg_advisory_lock")
            try:
                yield
            finally:
                self._tell_farm("pg_advisory_unlock")

    def _tell_farm(self, function: str) -> None:
        if not (url := settings().database_url):
            return
        import psycopg

        try:
            if self._farm is None or self._farm.closed:
                self._farm = psycopg.connect(
                    url.replace("+psycopg", "", 1), autocommit=True, connect_timeout=10
                )
            self._farm.execute(f"SELECT {function}({int(self._key, 16)})".encode())
        except psycopg.Error as error:
            self.close()
            raise MachineryError(
                "the farm's database, which keeps jobs from sharing data, is away."
            ) from error

    def close(self) -> None:
        if self._farm is not None:
            self._farm.close()
