// Records tape inside the test process, so that TAP printed by the code under test counts for nothing.
"use strict";
const { canary, describe, held, namer, record, relative, watchExit } = require("./report.cjs");

const FALSE_ASSERTIONS = {
  fail: [], ok: [false], notOk: [true], error: [new Error()], equal: [1, 2], equals: [1, 2], strictEqual: [1, 2], is: [1, 2],
  notEqual: [1, 1], deepEqual: [[1], [2]], same: [[1], [2]], notDeepEqual: [[1], [1]], throws: [() => {}],
};

const note = (outcome, fields) => record("tape", outcome, { process: `#${process.pid}`, ...fields });
const namers = new Map();
const waiting = [];
let harness, running, crash;

module.exports = function attach(Results) {
  const { push } = Results.prototype;
  Results.prototype.push = function (test) {
    // A second harness belongs to a test, as does a first one inside another runner.
    if (!harness && !process.env._ARENA_INSIDE) start(this, test.constructor);
    if (this === harness) waiting.push([test, watch(test, [test.name], callingFile())]);
    return push.call(this, test);
  };
};

function start(results, Test) {
  harness = results;
  process.env._ARENA_INSIDE = "1";
  note("started");
  watchExit("tape");
  process.on("uncaughtExceptionMonitor", (error) => (crash ??= error));
  process.prependListener("exit", () => {
    const error = describe(crash ?? new Error("The process exited before the tests ended."));
    if (running) note("failed", { ...running, ...error });
    else if (waiting.length) note("unloaded", error);
    if (canary) note(...runCanary(Test));
  });
}

function callingFile() {
  return describe(new Error()).frames.at(-1)?.replace(/:\d+$/, "") ?? relative(process.argv[1]) ?? ".";
}

function watch(test, titles, file) {
  if (!namers.has(file)) namers.set(file, namer(file));
  const fields = { id: namers.get(file)(titles), file };
  test.on("prerun", () => {
    // Tests are listed only now, since a later `test.only` drops the others.
    for (const [, listed] of waiting.splice(0)) if (!harness._only) note("not_run", listed);
    running = fields;
  });
  test.on("test", (subtest) => watch(subtest, [...titles, subtest.name], file));
  test.on("result", (result) => {
    if (typeof result === "string") return;
    const outcome = result.skip ? "skipped" : result.ok ? "passed" : result.todo ? "expected_failure" : "failed";
    note(outcome, { ...fields, subtest: true, ...(outcome === "failed" && failure(result)) });
  });
  test.on("end", () => {
    running = undefined;
    note(test._skip ? "skipped" : test._todo ? "expected_failure" : "passed", fields);
  });
  return fields;
}

function failure({ name, expected, actual, error, operator }) {
  const { inspect } = require("node:util");
  if (operator === "error" && actual instanceof Error) return describe(actual);
  const values = operator === "fail" ? "" : `: expected ${inspect(expected)}, got ${inspect(actual)}`;
  return describe({ name: "AssertionError", message: `${name}${values}`, stack: error?.stack });
}

function runCanary(Test) {
  const check = (name) => () => {
    const test = new Test(canary, {}, (t) => t[name](...FALSE_ASSERTIONS[name]));
    let failed = false;
    test.on("result", (result) => (failed ||= result.ok === false && !result.skip && !result.todo));
    test.run();
    if (failed) throw new Error("This test must fail.");
  };
  const message = held(Object.fromEntries(Object.keys(FALSE_ASSERTIONS).map((name) => [`t.${name}`, check(name)])));
  return [message ? "passed" : "failed", { id: canary, message }];
}
