"""Orders and stock, on Flask and SQLite: python service.py PORT DATABASE [--repaired]"""

import logging
import os
import sqlite3
import sys
import time
import uuid

from flask import Flask, abort, request

port, file, *flags = sys.argv[1:]
app = Flask(__name__)
database = sqlite3.connect(file, check_same_thread=False)
database.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS stock (sku TEXT PRIMARY KEY, count INTEGER);
    CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, sku TEXT, count INTEGER, placed_at REAL);
""")


@app.before_request
def authorize() -> None:
    if request.headers.get("X-Token") != os.environ["SHOP_TOKEN"]:
        abort(401)


@app.post("/reset")
def reset() -> tuple[str, int]:
    database.executescript("DELETE FROM stock; DELETE FROM orders")
    return "", 204


def add_stock(sku: str, count: int) -> int:
    upsert = "INSERT INTO stock VALUES (?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count"
    [(total,)] = database.execute(f"{upsert} RETURNING count", [sku, count])
    return total


@app.post("/stock/<sku>")
def restock(sku: str) -> dict[str, int]:
    with database:
        return {"count": add_stock(sku, request.get_json()["count"])}


@app.post("/orders")
def order() -> tuple[dict[str, object], int]:
    sku, count, order_id = request.get_json()["sku"], request.get_json()["count"], uuid.uuid4().hex
    with database:
        database.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", [order_id, sku, count, time.time()])
        if "--repaired" not in flags:
            database.commit()  # The fault: the order stays, even if it is refused below.
        if add_stock(sku, -count) < 0:
            abort(409, "out of stock")
    return {"id": order_id, "placed_at": time.time()}, 201


@app.delete("/orders/<order_id>")
def cancel(order_id: str) -> tuple[str, int]:
    with database:
        found = database.execute(
            "DELETE FROM orders WHERE id = ? RETURNING sku, count", [order_id]
        ).fetchall()
        if not found:
            abort(404)
        add_stock(*found[0])
    return "", 204


logging.getLogger("werkzeug").setLevel(logging.ERROR)
app.run(port=int(port), threaded=False)
