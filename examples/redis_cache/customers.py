"""A Redis cache in front of Postgres. A customer who is complete must never be listed as pending."""

import json
import os
from functools import cache

import psycopg
import redis


class Model:
    """What the store should do, with no database."""

    def __init__(self) -> None:
        self.complete_by_id: dict[int, bool] = {}

    def add(self, name: str) -> int:
        customer_id = len(self.complete_by_id) + 1
        self.complete_by_id[customer_id] = False
        return customer_id

    def complete(self, customer_id: int) -> None:
        self.complete_by_id[customer_id] = True

    def reopen(self, customer_id: int) -> None:
        self.complete_by_id[customer_id] = False

    def pending(self) -> list[int]:
        return [customer_id for customer_id, complete in self.complete_by_id.items() if not complete]


@cache
def connections() -> tuple[psycopg.Connection, redis.Redis]:
    """They last as long as the process, while each trace gets a new instance."""
    database = psycopg.connect(os.environ["COUNTERFARM_SCRATCH_URL"], autocommit=True)
    database.execute("CREATE TABLE IF NOT EXISTS customers (id serial PRIMARY KEY, name text, complete bool)")
    return database, redis.Redis.from_url(os.environ["REDIS_URL"])


class Faulty:
    def __init__(self) -> None:
        self.database, self.cache = connections()
        # Each parallel job has a schema of its own, and a slot that keeps its keys apart.
        self.key = f"example:{os.environ.get('COUNTERFARM_SLOT', 0)}:pending"

    def reset(self) -> None:
        self.database.execute("DELETE FROM customers")
        self.cache.delete(self.key)

    def add(self, name: str) -> int:
        insert = "INSERT INTO customers (name, complete) VALUES (%s, false) RETURNING id"
        [(customer_id,)] = self.database.execute(insert, [name])
        self.cache.delete(self.key)
        return customer_id

    def complete(self, customer_id: int) -> None:
        self.database.execute("UPDATE customers SET complete = true WHERE id = %s", [customer_id])

    def reopen(self, customer_id: int) -> None:
        self.database.execute("UPDATE customers SET complete = false WHERE id = %s", [customer_id])
        self.cache.delete(self.key)

    def pending(self) -> list[int]:
        if cached := self.cache.get(self.key):
            return json.loads(cached)
        rows = self.database.execute("SELECT id FROM customers WHERE NOT complete ORDER BY id")
        ids = [customer_id for (customer_id,) in rows]
        self.cache.set(self.key, json.dumps(ids), ex=600)
        return ids


class Repaired(Faulty):
    def complete(self, customer_id: int) -> None:
        super().complete(customer_id)
        self.cache.delete(self.key)
