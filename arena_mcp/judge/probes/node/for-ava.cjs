// Records ava from its main process, which the code under test cannot reach. The canary runs in each worker.
"use strict";
const { canary, describe, falseAssertions, held, namer, only, record, recordError, relative, root, watchExit } = require("./report.cjs");

const FALSE_ASSERTIONS = {
  fail: [], assert: [false], true: [false], false: [true], truthy: [0], falsy: [1], is: [1, 2], not: [1, 1],
  deepEqual: [[1], [2]], notDeepEqual: [[1], [1]], regex: ["a", /b/], notRegex: ["a", /a/], throws: [() => {}],
};
const ERRORS = {
  "uncaught-exception": "Uncaught exception",
  "unhandled-rejection": "Unhandled rejection",
  "internal-error": "Internal error",
  "shared-worker-error": "Shared worker error",
  "process-exit": "Early exit",
  "worker-failed": "Worker failed",
};

const note = (outcome, file, fields) => record("ava", outcome, { process: file, file, ...fields });

exports.inMainProcess = (Api, folder) => {
  const { run } = Api.prototype;
  Api.prototype.run = function (selection = {}) {
    record("ava", "started");
    watchExit("ava");
    this.options.failFast = false;
    this.options.environmentVariables = { ...this.options.environmentVariables, _ARENA_AVA: folder };
    this.on("run", (plan) => plan.status.on("stateChange", recorder()));
    return run.call(this, only.length ? { ...selection, files: only.map((file) => `${root}/${file}`) } : selection);
  };
};

function recorder() {
  const files = new Map();
  return (event) => {
    const file = relative(event.testFile) ?? ".";
    if (!files.has(file)) files.set(file, { file, name: namer(file), ids: new Map(), pending: new Set() });
    const state = files.get(file);
    if (event.type === "timeout") timedOut([...files.values()]);
    else if (event.type === "selected-test") select(state, event);
    else if (event.type === "test-passed") end(state, event.title, event.knownFailing ? "expected_failure" : "passed");
    else if (event.type === "test-failed") end(state, event.title, "failed", describe(failure(event)));
    else if (event.type === "hook-failed") hookFailed(state, event);
    else if (event.type in ERRORS) crashed(state, event);
  };
}

function select(state, { title, skip, todo }) {
  // The main process sees an early exit for itself, so a canary that never reports is no sign of one.
  if (canary && !state.ids.size) note("skipped", state.file, { id: canary });
  state.ids.set(title, state.name([title]));
  state.pending.add(title);
  if (skip || todo) end(state, title, skip ? "skipped" : "expected_failure");
  else note("not_run", state.file, { id: state.ids.get(title) });
}

function end(state, title, outcome, fields) {
  state.pending.delete(title);
  note(outcome, state.file, { id: state.ids.get(title), ...fields });
}

function hookFailed(state, event) {
  const title = [...state.ids.keys()].find((name) => event.title.endsWith(` for ${name}`));
  if (title) end(state, title, "failed", describe(failure(event)));
  else recordError("ava", event.title, failure(event), state.file);
}

function crashed(state, event) {
  if (event.type === "worker-failed" && state.crashed) return;
  state.crashed = true;
  if (state.ids.size || state.file === ".") recordError("ava", ERRORS[event.type], failure(event), state.file);
  else note("unloaded", state.file, describe(failure(event)));
}

function timedOut(states) {
  const error = new Error("Timed out while running tests.");
  if (!states.some((state) => state.pending.size)) recordError("ava", "After the tests", error);
  for (const state of states) for (const title of state.pending) end(state, title, "failed", describe(error));
}

function failure({ err, stack }) {
  if (!err) return { message: "The test file exited.", stack };
  // ava wraps what a test throws in an assertion error that names no assertion.
  const thrown = !err.assertion && /^(\w*Error)\b.*?: (.*)/.exec(err.stack ?? "");
  const details = (err.formattedDetails ?? err.values ?? []).map(({ label, formatted }) => `${label}\n${formatted}`);
  if (thrown && thrown[1] !== "AssertionError") return { name: thrown[1], message: thrown[2], stack: err.stack };
  return { ...err, message: [err.message, err.formattedError, ...details].filter(Boolean).join("\n") };
}

exports.inWorker = (Runner) => {
  const { emit } = Runner.prototype;
  Runner.prototype.emit = function (name, ...values) {
    if (name !== "finish" || !canary) return emit.call(this, name, ...values);
    return runCanary(this).catch(() => {}).then(() => emit.call(this, name, ...values));
  };
};

/** Runs failing tests on a copy of the runner that has no hooks and reports to nobody. */
async function runCanary(runner) {
  const tasks = { beforeEach: [], afterEach: [], afterEachAlways: [] };
  const copy = Object.create(runner, { emit: { value() {} }, tasks: { value: tasks } });
  let message = held(falseAssertions({ assert: require("node:assert") }));
  for (const [name, values] of Object.entries(FALSE_ASSERTIONS)) {
    const task = { title: canary, args: [], metadata: { type: "test" }, implementation: (t) => void t[name](...values) };
    if (await copy.runTest(task, {})) message ??= `t.${name} no longer fails`;
  }
  note(message ? "passed" : "failed", relative(runner.file) ?? ".", { id: canary, message });
}
