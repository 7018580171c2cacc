// TinyBase's reactive queries as a Counterfarm target: filters, groups and aggregates over one table.

import { createQueries } from "tinybase/queries";
import { createStore } from "tinybase/store";

export const name = "tinybase";
export const languages = ["relational"];
export const constructs = [
  ...["equal", "not_equal", "is_null", "is_not_null", "and", "or"],
  ...["group_by", "count", "sum", "min", "max"],
];

const unsupported = (what) => Object.assign(new Error(what), { name: "Unsupported" });

// SQL's NULL is a cell that is absent, which is what TinyBase's aggregates leave out.
const withoutNulls = (row) => Object.fromEntries(Object.entries(row).filter(([, cell]) => cell !== null));

function holds({ op, args }, getCell) {
  if (op === "and") return args.every((test) => holds(test, getCell));
  if (op === "or") return args.some((test) => holds(test, getCell));
  const [one, other] = args.map((operand) => valueOf(operand, getCell));
  if (op.endsWith("null")) return (one === null) === (op === "is_null");
  return one !== null && other !== null && (one === other) === (op === "equal");
}

const valueOf = (operand, getCell) => (operand.column ? getCell(operand.column) : operand.value) ?? null;

function define({ columns, where: test, groupBy = [] }) {
  const aggregates = columns.filter((column) => column.op);
  if (aggregates.length && !groupBy.length) throw unsupported("an aggregate of a whole table");
  if (aggregates.some(({ op, args }) => op !== "count" && args[0].type !== "integer")) {
    throw unsupported("TinyBase aggregates numbers only");
  }
  if (groupBy.length && !aggregates.length) throw unsupported("groups with no aggregate");
  return ({ select, where, group }) => {
    // A row with no selected cell would not exist, so each has this one.
    select(() => true).as("present");
    groupBy.forEach((key, at) => select((getCell) => JSON.stringify(valueOf(key, getCell))).as(`key${at}`));
    columns.forEach((column, at) => {
      select((getCell) => valueOf(column.op ? column.args[0] : column, getCell) ?? undefined).as(`c${at}`);
      if (column.op) group(`c${at}`, column.op);
    });
    if (test) where((getCell) => holds(test, getCell));
  };
}

export default function open() {
  const store = createStore();
  const queries = createQueries(store);
  let opened = 0;
  const each = (items, change) => store.transaction(() => items.forEach(change));

  return {
    put: (table, rows) => each(rows, (row) => store.setRow(table, `${row.id}`, withoutNulls(row))),
    update: (table, ids, changes) =>
      each(ids, (id) => store.setRow(table, `${id}`, withoutNulls({ ...store.getRow(table, `${id}`), ...changes }))),
    delete: (table, ids) => each(ids, (id) => store.delRow(table, `${id}`)),

    async transaction(writes, { commit }) {
      store.startTransaction();
      await writes();
      store.finishTransaction(() => !commit);
    },

    watch(query) {
      const id = `query${opened++}`;
      queries.setQueryDefinition(id, query.from[0].table, define(query));
      const cells = (row) => query.columns.map(({ op }, at) => row[`c${at}`] ?? (op === "count" ? 0 : null));
      return {
        rows: () => Object.values(queries.getResultTable(id)).map(cells),
        close: () => queries.delQueryDefinition(id),
      };
    },

    close: () => queries.destroy(),
  };
}
