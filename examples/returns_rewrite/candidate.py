"""The new returns service: python candidate.py PORT DATABASE. Its rules, in policy.py, are yet to write."""

import logging
import sqlite3
import sys
from typing import Any

import policy
from flask import Flask, abort, request

port, file = sys.argv[1:]
app = Flask(__name__)
database = sqlite3.connect(file, check_same_thread=False)
database.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS stock (sku TEXT PRIMARY KEY, sellable INTEGER, quarantined INTEGER);
    CREATE TABLE IF NOT EXISTS returns (id INTEGER PRIMARY KEY, status TEXT, amount REAL);
""")


def move(sku: str, sellable: int, quarantined: int = 0) -> None:
    database.execute(
        "UPDATE stock SET sellable = sellable + ?, quarantined = quarantined + ? WHERE sku = ?",
        [sellable, quarantined, sku],
    )


def accepted(operation: str, form: dict[str, Any]) -> dict[str, Any]:
    if not policy.inside_boundary(operation, form):
        abort(422, "OUTSIDE_EVIDENCE_BOUNDARY")
    return form


@app.post("/reset")
def reset() -> tuple[str, int]:
    database.executescript("DELETE FROM returns; REPLACE INTO stock VALUES ('kettle', 0, 0), ('lamp', 0, 0)")
    return "", 204


@app.post("/stock/<sku>")
def restock(sku: str) -> tuple[str, int]:
    form = accepted("restock", request.get_json() | {"sku": sku})
    with database:
        move(sku, form["count"])
    return "", 204


@app.post("/returns")
def submit_return() -> dict[str, str]:
    form = accepted("submit_return", request.get_json())
    with database:
        [(in_stock,)] = database.execute("SELECT sellable FROM stock WHERE sku = :sku", form)
        decision = policy.decide(form, in_stock)
        if "error" in decision:
            abort(int(decision["error"]))
        move(form["sku"], decision["sellable"], decision["quarantined"])
        row = [decision["status"], form["amount"]]
        database.execute("INSERT INTO returns (status, amount) VALUES (?, ?)", row)
    return {"status": decision["status"]}


logging.getLogger("werkzeug").setLevel(logging.ERROR)
app.run(port=int(port), threaded=False)
