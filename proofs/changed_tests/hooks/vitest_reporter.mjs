// A reporter for Vitest. Its own JSON loses a time-out's message, and does not say when a hook failed.
import { describe, raisedIn, write } from "./report.mjs";

function stateOf(task) {
  const { state, hooks = {}, retryCount } = task.result ?? {};
  if (state === "pass") return retryCount ? "FLAKY" : "PASS";
  if (state !== "fail") return "SKIP";
  return Object.values(hooks).some((hook) => hook !== "pass") ? "ERROR" : "FAIL";
}

function visit(file, task, names) {
  const [error] = task.result?.errors ?? [];
  if (task.type === "suite") {
    if (error) write(file, [], "ERROR", describe(error));
    for (const child of task.tasks) visit(file, child, [...names, child.name]);
  } else {
    const more = { line: task.location?.line ?? 0, raised_in_test: raisedIn(file, error) };
    write(file, names, stateOf(task), describe(error), more);
  }
}

export default class Reporter {
  // Up to Vitest 3.
  onFinished(files = []) {
    if (this.done) return;
    this.done = true;
    for (const file of files) visit(file.filepath, file, []);
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }
}
