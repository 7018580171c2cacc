// What the two JavaScript reporters share: each test becomes a line of JSON.
import { appendFileSync } from "node:fs";

const seen = new Map();

export function write(file, names, state, message = "", more = {}) {
  let name = names.join(" > ");
  // Two tests may share a name, and must not share a result.
  const count = (seen.get(`${file}::${name}`) ?? 0) + 1;
  seen.set(`${file}::${name}`, count);
  if (name && count > 1) name += ` #${count}`;
  const line = JSON.stringify({ file, name, state, message, ...more });
  appendFileSync(process.env.COUNTERFARM_REPORT, `${line}\n`);
}

export function describe(error) {
  if (!error?.message) return String(error ?? "");
  return `${error.name ?? "Error"}: ${error.message}`;
}

export function raisedIn(file, error) {
  const frame = String(error?.stack ?? "").split("\n").find((line) => /^\s+at /.test(line));
  return frame === undefined || frame.includes(file.split("/").pop());
}
