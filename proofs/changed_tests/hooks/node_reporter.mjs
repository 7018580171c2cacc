// A reporter for `node --test`.
import { resolve } from "node:path";
import { describe, raisedIn, write } from "./report.mjs";

const STATES = { testCodeFailure: "FAIL", subtestsFailed: "FAIL", testTimeoutFailure: "TIMEOUT" };
const FILES = new Set(JSON.parse(process.env.COUNTERFARM_FILES));

export default async function* report(events) {
  const open = []; // The tests that have started and not ended, outermost first.
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = resolve(data.file);
      printed.set(file, `${printed.get(file) ?? ""}${data.message}\n`.slice(-4000));
    } else if (type === "test:start") {
      open.length = data.nesting;
      if (open.length) open.at(-1).hasChildren = true;
      open.push({ name: data.name, file: data.file });
    } else if (type === "test:pass" || type === "test:fail") {
      const path = open.slice(0, data.nesting + 1);
      const file = path.findLast((test) => FILES.has(test.file))?.file ?? data.file;
      const { error, type: kind } = data.details;
      const onlyGroups = path.at(-1)?.hasChildren && (!error || error.failureType === "subtestsFailed");
      if (data.nesting === 0 && resolve(data.name) === file) {
        // The file is its own test: it did not load, or it is a plain script of assertions.
        const cause = printed.get(file)?.match(/^\w*Error\b[^]*/m)?.[0] ?? describe(error?.cause);
        write(file, [], !error ? "PASS" : cause.startsWith("AssertionError") ? "FAIL" : "ERROR", cause);
      } else if (kind !== "suite" && !onlyGroups) {
        const failed = error && (STATES[error.failureType] ?? "ERROR");
        const state = data.skip || data.todo ? "SKIP" : failed || "PASS";
        write(file, path.map((test) => test.name), state, describe(error?.cause), {
          line: (file === data.file && data.line) || 0,
          raised_in_test: raisedIn(file, error?.cause),
        });
      }
    }
  }
}
