"""How a witness is recognised as a case of cases/sql.json. The signs only score a hunt: it never sees them.

Every pattern of a case must occur in the witness: its statements, then "KIND: EXPECTED => ACTUAL".
"""

EXPRESSION_INDEX = r"INDEX \w+ ON \w+ \([^\n]*\("
TEXT_AS_KEY = (r"INTEGER PRIMARY KEY", r"BEGIN|SAVEPOINT", r"\), \((X?'|-?\d+\.\d)", "state_divergence")
JOIN_BEFORE_FULL = r"(JOIN|,) [^\n]* FULL JOIN"
LOST = "missing_rows|value_drift"

SIGNS: dict[str, tuple[str, ...]] = {
    "sqlite-false-on-before-right-join": (r"JOIN [^\n]* ON (0|NULL|FALSE) (RIGHT|FULL) JOIN", LOST),
    "sqlite-expr-index-correlated-aggregate": (
        EXPRESSION_INDEX,
        r"\(SELECT [^\n]*(count|sum|total|avg|min|max)\(",
    ),
    "sqlite-expr-index-group-by-wrong-column": (EXPRESSION_INDEX, "GROUP BY", "value_drift"),
    "sqlite-bloom-filter-rtrim": ("RTRIM", r"JOIN| , ", LOST),
    "sqlite-using-not-null-after-outer-join": ("NOT NULL|PRIMARY KEY", r"LEFT JOIN [^\n]* JOIN [^\n]*USING"),
    "sqlite-rowvalue-in-index-collation": (r"\) (NOT )?IN \(", "COLLATE", "INDEX|UNIQUE|PRIMARY KEY"),
    "sqlite-transitive-is-right-join": (r"(RIGHT|FULL) JOIN", r"\w IS \w+\.", r"JOIN [^\n]* JOIN", LOST),
    "sqlite-using-collation-full-join": ("COLLATE", r"USING|NATURAL", r"(RIGHT|FULL) JOIN"),
    "sqlite-rowvalue-in-index-with-pk": (r"\) (NOT )?IN \(SELECT", "INTEGER PRIMARY KEY", "INDEX|UNIQUE"),
    "sqlite-update-correlated-subquery": (
        r"UPDATE [^\n]* WHERE [^\n]*\(SELECT [^\n]*\b[tuvw]\.",
        "state_divergence",
    ),
    "sqlite-type-mismatch-keeps-partial-insert": TEXT_AS_KEY,
    "sqlite-substr-64bit-start": (r"substr(ing)?\([^\n]*\d{10}",),
    "turso-correlated-subquery-in-sum": (r"(count|sum|total|avg|min|max)\([^\n]*\(SELECT", "GROUP BY"),
    "turso-bare-column-with-max": (r"SELECT (min|max)\([\w.]+\), [\w.]+ FROM", "value_drift"),
    "turso-left-join-derived-or-false": (r"LEFT JOIN \(SELECT [^\n]*(JOIN| , )", LOST),
    "turso-upsert-or-rollback-kills-txn": (r"INSERT OR ROLLBACK [^\n]* DO UPDATE", "BEGIN|SAVEPOINT"),
    "turso-having-without-group-by": (r"(?m)^(?![^\n]*GROUP BY)[^\n]*HAVING \w+ ", "missing_rows"),
    "turso-null-seek-key-deletes-all": (
        r"WHERE [^\n]*[<>]",
        "NULL",
        "INDEX|UNIQUE|PRIMARY KEY",
        "unexpected_rows|state_",
    ),
    "turso-group-by-drops-collation": (
        "COLLATE",
        r"(count|sum|total|avg|min|max)\([^\n]*GROUP BY",
        "value_drift",
    ),
    "turso-false-on-before-full-join": (r"JOIN [^\n]* ON (0|NULL|FALSE) FULL JOIN", "missing_rows"),
    "turso-where-ignored-join-then-full-join": (JOIN_BEFORE_FULL + r"[^\n]* WHERE", "unexpected_rows"),
    "turso-or-ignore-skips-do-update": (r"INSERT OR IGNORE [^\n]* DO UPDATE",),
    "turso-join-then-full-join-row-count": (JOIN_BEFORE_FULL + r"(?![^\n]* WHERE)", "unexpected_rows"),
    "turso-left-join-where-equality-dropped": (r"LEFT JOIN [^\n]* WHERE [^\n]* = ", "unexpected_rows"),
    "turso-type-mismatch-keeps-partial-insert": TEXT_AS_KEY,
    "turso-full-join-where-equality-dropped": (
        r"FROM \w+ AS \w+ FULL JOIN [^\n]* WHERE [^\n]* = ",
        "unexpected_rows",
    ),
    "turso-not-exists-after-two-left-joins": (r"LEFT JOIN [^\n]* JOIN [^\n]* WHERE [^\n]*EXISTS", LOST),
    "turso-select-overflow-rolls-back-txn": ("BEGIN|SAVEPOINT", r"SELECT [^\n]*(sum|abs)\(", r"\d{19}"),
    "turso-left-join-where-equals-exists": (
        r"LEFT JOIN [^\n]* WHERE [^\n]*( = [^\n]*SELECT|SELECT[^\n]*\) = )",
        LOST,
    ),
    "turso-union-takes-collation-from-aggregate": (
        "COLLATE",
        r"(UNION|EXCEPT|INTERSECT) SELECT (count|sum|total|avg|min|max)\(",
    ),
    "duckdb-union-filter-keeps-duplicates": (" UNION SELECT", "WHERE|HAVING| ON ", "unexpected_rows"),
    "duckdb-exists-outer-join-null": ("EXISTS", "(LEFT|RIGHT|FULL) JOIN|NULL", "<>"),
}
