"""How a witness is recognised as a case of cases/sync.json."""

NEWLINE = (r"char\(1[03]\)", "LIKE|GLOB")
# Patterns that must all occur in a witness: its statements, then "KIND: EXPECTED => ACTUAL".
SIGNS: dict[str, tuple[str, ...]] = {
    "zero-like-newline-missing": NEWLINE,
    "zero-utf8-range": (r"[\U00010000-\U0010ffff]", r"[\ue000-\uffff]", r" [<>]=? "),
    "zero-take-bound-edit": ("LIMIT", "live, as", "UPDATE|REPLACE"),
    "zero-union-reverse": ("flipped", " OR ", "LIMIT|DESC"),
    "tanstack-desc-partial-delete": ("DESC", "LIMIT", "DELETE", "unexpected_rows|value_drift"),
    "tanstack-min-zero": (r"(min|max)\(", r"value_drift: [^=]*\b0\b.* =>"),
    "tanstack-multi-order-index": (r"ORDER BY [^,\n]+, ", "LIMIT", "(?i)index"),
    "tanstack-outer-join-pushdown": ("(LEFT|RIGHT|FULL) JOIN", "WHERE", "unexpected_rows|value_drift"),
    "tanstack-like-newline": NEWLINE,
    "tanstack-group-dup-row": ("JOIN", "GROUP BY", r"unexpected_rows: .* => .*(\([^)]*\)) .*\1"),
    "dexie-bulkput-dup": (r"REPLACE .*\((\d+)[,)].*\(\1[,)]",),
    "dexie-limit-move": ("ORDER BY", "LIMIT", "UPDATE|REPLACE", "value_drift"),
    "powersync-div-zero-real": (" / ", "=> .*Infinity"),
    "powersync-signed-cast": (r"CAST\(", r"'\s*[-+]\.?\d"),
    "powersync-iif-arity": (r"iif\(",),
    "powersync-json-each-object": ("json_each", r"Expected an array, got \{"),
    "powersync-json-each-key": ("SELECT key FROM json_each", "missing_rows"),
    "powersync-not-in-json-int": (r"NOT IN \(SELECT value", "unexpected_rows|value_drift"),
    "powersync-not-equal-null": (r"<>", "NULL"),
    "powersync-is-true": ("IS (NOT )?TRUE",),
    "powersync-cast-floor": (r"CAST\(.* AS INTEGER", r"-\d+\.\d*[1-9]"),
    "powersync-real-to-text": (r"CAST\(.* AS TEXT", r"\('-?\d+\.0'\) =>"),
    "powersync-json-index-path": (r"->|json_extract", r"'\$[^']*\[\d"),
}
