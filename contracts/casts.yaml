contract: casts
invariant: >-
  CAST and the conversions that operators imply give the value and the type that the reference gives.
assumptions:
  - How many digits a real shows as text is left open, since SQLite's releases differ on it.
  - Between dialects, only conversions that both define alike are tried.
  - An overflow or a malformed value may raise an error on one side only, by the order of evaluation.
weight: 2
semantics: [sqlite, portable]
requires: [cast_integer]
generate:
  operations: {projection: 6, selection: 3, insert: 1}
  focus: [cast-to-number, cast-to-text, cast-to-blob, typeof]
  constructs: [range, is, in, between, truth-test, negation, logic, arithmetic, sign, concatenation, coalesce, case, hex]
  values: [numeral, int, real, text, blob]
  length: [20, 60]
  probe_every: 60
  untyped: 1
  mixing: 0.4
compare:
  unspecified_errors: [overflow, data]
