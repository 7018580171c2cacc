"""The old returns service, whose rules no one wrote down: python legacy.py PORT DATABASE"""

import logging
import sqlite3
import sys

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


@app.post("/reset")
def reset() -> tuple[str, int]:
    database.executescript("DELETE FROM returns; REPLACE INTO stock VALUES ('kettle', 0, 0), ('lamp', 0, 0)")
    return "", 204


@app.post("/stock/<sku>")
def restock(sku: str) -> tuple[str, int]:
    with database:
        count = request.get_json()["count"]
        database.execute("UPDATE stock SET sellable = sellable + ? WHERE sku = ?", [count, sku])
    return "", 204


@app.post("/returns")
def submit_return() -> dict[str, str]:
    form = request.get_json()
    with database:
        if form["damaged"] and form["amount"] >= 500:
            status = "manual_review"
        elif form["wants"] == "replacement":
            status = "replaced"
            take = "UPDATE stock SET sellable = sellable - 1 WHERE sku = :sku AND sellable > 0"
            if not database.execute(take, form).rowcount:
                abort(409, "out of stock")
        else:
            status = "refunded" if form["tier"] == "vip" else "store_credit"
        shelf = "quarantined" if form["damaged"] else "sellable"
        database.execute(f"UPDATE stock SET {shelf} = {shelf} + 1 WHERE sku = :sku", form)
        database.execute("INSERT INTO returns (status, amount) VALUES (?, ?)", [status, form["amount"]])
    return {"status": status}


logging.getLogger("werkzeug").setLevel(logging.ERROR)
app.run(port=int(port), threaded=False)
