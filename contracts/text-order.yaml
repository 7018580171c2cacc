contract: text-order
invariant: >-
  Text compares and sorts by its UTF-8 bytes, or by the collation that the query names, with or without an
  index.
assumptions:
  - No locale. On Postgres, text has the collation "C".
  - NULL sorts first, and last when the order is descending.
weight: 2
semantics: [sqlite, portable, live]
requires: [less]
generate:
  operations: {projection: 2, selection: 3, lookup: 4, insert: 2, index: 0.3}
  focus: [range, between, ordering, limit, offset, extreme]
  constructs: [collation, logic, in, concatenation, null-order, index, descending-index]
  values: [text]
  length: [20, 60]
  probe_every: 60
