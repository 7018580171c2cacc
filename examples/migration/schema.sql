CREATE TABLE customers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    city TEXT
);
CREATE TABLE sqlite_sequence(name,seq);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    cents INTEGER NOT NULL CHECK (cents >= 0),
    shipped_on DATE
);
CREATE INDEX orders_by_customer ON orders (customer_id);
