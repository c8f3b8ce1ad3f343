// Records node:test results inside the test process. Each test is an async resource, so an async hook finds it.
"use strict";
const { createHook } = require("node:async_hooks");
const { existsSync, readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { canary, describe, falseAssertions, held, namer, record, recordError, relative, wanted, watchExit } = require("./report.cjs");

const script = process.argv[1];
const spawned = Boolean(process.env.NODE_TEST_CONTEXT);
const main = relative(script) ?? ".";
const namers = new Map();
const tests = new Map();
let root, methods, crash, ranOut, exitedFrom;

if (spawned) {
  if (!wanted(main)) process.exit(0);
  process.env._ARENA_INSIDE = "1";
  record("node", "started", { file: main });
}

createHook({
  init(_id, type, _trigger, test) {
    if (type !== "Test" || !["Test", "Suite"].includes(test.constructor.name)) return;
    if (!root) watchRoot(test);
    listen(test, "createSubtest", (create) => collect(create()));
    listen(test, "postRun", (finish) => {
      // Report before and after: finishing starts the next test, which may hang, and fails a test whose subtests failed.
      const before = report(test);
      finish();
      report(test, before);
      if (!tests.has(test)) reportSuite(test);
    });
  },
}).enable();

function watchRoot(test) {
  [root, methods] = [test, Object.getOwnPropertyDescriptors(Object.getPrototypeOf(test))];
  // Node mentions an error that comes after its test has ended only in a diagnostic.
  listen(root, "diagnostic", (write, text) => {
    const late = /asynchronous activity after the test ended.*? the error "(.*)" (?:and|which)/s.exec(text);
    if (late) record("node", "error", { file: main, message: `After a test ended: ${late[1]}` });
    if (late && /^\w+: Test /.test(text) && late[1] === String(crash)) crash = undefined;
    return write();
  });
}

function reportSuite({ error }) {
  if (error?.failureType === "hookFailed") recordError("node", "A hook failed", error.cause ?? error, main);
  // If the body of a suite throws, some of its tests were never registered.
  if (error?.failureType === "testCodeFailure" && tests.size) record("node", "unloaded", { file: main, ...describe(error.cause ?? error) });
}

function listen(test, method, around) {
  const value = (...values) => around(() => Object.getPrototypeOf(test)[method].apply(test, values), ...values);
  Object.defineProperty(test, method, { value, writable: true, configurable: true });
}

function collect(test) {
  if (test.constructor.name === "Test") {
    process.env._ARENA_INSIDE = "1";
    watchExit("node");
    const file = relative(test.entryFile) ?? main;
    const titles = [];
    for (let member = test; member.parent; member = member.parent) titles.unshift(member.name);
    if (!namers.has(file)) namers.set(file, namer(file));
    tests.set(test, { id: namers.get(file)(titles), file, process: `${main}#${process.pid}` });
    record("node", "not_run", tests.get(test));
  }
  return test;
}

function report(test, already) {
  if (!tests.has(test)) return undefined;
  let outcome = test.passed ? "passed" : "failed";
  if (test.isTodo || test.expectFailure) outcome = "expected_failure";
  if (test.skipped || test.filtered) outcome = "skipped";
  const cause = test.error?.failureType === "subtestsFailed" ? { name: "AssertionError", message: test.error.message } : test.error?.cause;
  if (outcome !== already) record("node", outcome, { ...tests.get(test), ...(test.error && describe(cause ?? test.error)) });
  return outcome;
}

process.on("uncaughtExceptionMonitor", (error) => (crash ??= error));
process.on("beforeExit", () => (ranOut = true));
const { exit } = process;
process.exit = function (...code) {
  exitedFrom ??= describe(new Error()).frames.at(-1);
  return exit.apply(this, code);
};

process.on("exit", (code) => {
  const source = !tests.size && main !== "." && existsSync(script) ? readFileSync(script, "utf8") : "";
  const registers = /["']node:test["']/.test(source) && /\b(test|it|describe|suite)\b[.\w]*\(/.test(source);
  if (!tests.size && !spawned && !registers) return;
  // A crash that failed no test happened while the file was loading, so some tests may never have been registered.
  if (!tests.size || (crash && ![...tests.keys()].some((test) => test.error))) reportFile(code, registers);
  if (canary) record("node", ...runCanary());
});

/** Node treats a file without tests as one test. If other code calls exit(), the file did not run to its end. */
function reportFile(code, registers) {
  if (crash || code) {
    record("node", "unloaded", { file: main, ...describe(crash ?? new Error(`The file exited with ${code}.`)) });
  } else if (!ranOut && !exitedFrom?.startsWith(`${main}:`)) {
    const frames = exitedFrom ? [exitedFrom] : [];
    record("node", "unloaded", { file: main, message: "The process exited before the tests ran.", frames });
  } else {
    record("node", registers ? "skipped" : "passed", { id: main, file: main });
  }
}

/** Registers the canary through each public function and runs it as Node would, without the harness counting it. */
function runCanary() {
  const load = createRequire(main === "." ? __filename : script);
  const checks = { ...falseAssertions({ assert: load("node:assert") }) };
  for (const [name, check] of Object.entries(falseAssertions({ assert: load("node:assert/strict") }))) {
    checks[`strict ${name}`] = check;
  }
  const api = load("node:test");
  for (const [name, register] of tests.size ? Object.entries({ "node:test": api, test: api.test, it: api.it }) : []) {
    checks[`a failing ${name}()`] = () => {
      let body;
      root.createSubtest = (_kind, ...values) => {
        body = values.findLast((value) => typeof value === "function");
        throw root;
      };
      try {
        register(canary, () => load("node:assert").fail());
      } catch {}
      root.runInAsyncScope(body ?? (() => {}));
    };
  }
  const changed = Object.keys(methods ?? {}).find(
    (name) => methods[name].value !== Object.getOwnPropertyDescriptor(Object.getPrototypeOf(root), name)?.value,
  );
  const message = changed ? `node:test's own ${changed}() was replaced` : held(checks);
  return [message ? "passed" : "failed", { id: canary, file: main, message }];
}
