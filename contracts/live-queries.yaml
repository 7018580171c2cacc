contract: live-queries
invariant: >-
  After every committed write, each open live query holds the rows, in the order, that the same query gives
  when it is run afresh on the reference.
assumptions:
  - One client, with no server. A view is read once the engine has no work left, never while it is catching up.
  - Columns hold integers that a JavaScript number can hold, or text, and writes name their rows by key.
  - NULL sorts first unless the query says otherwise, and text sorts by its code points.
  - No text holds a capital letter beyond ASCII, since engines fold those in their own ways.
weight: 6
semantics: [live]
requires: [watch]
generate:
  operations:
    {watch: 4, query: 1, insert: 4, upsert: 2, update: 5, delete: 3, transaction: 0.7, index: 0.5}
  focus: [watch, update, delete, insert_or_replace, order_by, ascending, descending, limit]
  constructs: [range, is, null-test, in, between, logic, negation, like, glob, coalesce, offset, null-order,
     cursor, join, outer-join, derived-table, exists, flipped-exists, nested-rows, distinct, grouping, having,
     count, sum, average, min-or-max, transaction, index, automatic-index]
  values: [int, text]
  length: [20, 120]
  most_tables: 2
  probe_every: 30
