contract: arithmetic
invariant: >-
  Arithmetic and logic give the reference's value and type for every operand, NULL and zero among them.
assumptions:
  - Division by zero gives NULL. On Postgres and DuckDB it is spelled so that it does.
  - An integer that overflows may become a real on one side and an error on the other.
weight: 3
semantics: [sqlite, portable]
requires: [add, divide]
generate:
  operations: {projection: 6, selection: 3, insert: 1}
  focus: [arithmetic, division, sign, bits, shift, abs, rounding, math, range, between, in, is, truth-test, logic,
     negation]
  constructs: [null-test, coalesce, case]
  values: [real, int, numeral]
  length: [40, 100]
  probe_every: 100
  untyped: 1
  mixing: 0.2
compare:
  unspecified_errors: [overflow, data]
