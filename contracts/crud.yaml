contract: crud
invariant: >-
  A read returns exactly the rows that the inserts, upserts, updates and deletes before it have left.
assumptions:
  - One client, and no explicit transaction.
  - Rows come in any order unless ORDER BY gives a total one.
  - A column that must be unique changes in one row at a time.
weight: 3
semantics: [sqlite, portable]
requires: [update, delete, primary_key]
generate:
  operations: {insert: 5, upsert: 2, update: 4, delete: 2, write-again: 28, lookup: 4, ask-again: 10, index: 0.15}
  focus: [update, delete, upsert]
  constructs:
    [range, logic, negation, null-test, in, between, add, ordering, limit, offset, index, insert_or_replace,
     insert_or_ignore]
  values: [int, text, real]
  length: [80, 320]
  probe_every: 20
compare:
  unspecified_errors: [overflow]
