// Wraps jest-circus from outside the tests' context. Records each test, then runs the canary.
"use strict";
const { createRequire } = require("node:module");
const { canary, describe, falseAssertions, held, namer, record, recordError, relative, wanted } = require("./report.cjs");

const OUTCOMES = { passed: "passed", failed: "failed", todo: "expected_failure" };

const CIRCUS = ["jest-cli", "jest-config", "jest-circus/runner"];

function resolve(chain, jest = process.env._ARENA_INSIDE) {
  return chain.reduce((from, name) => createRequire(from).resolve(name), jest);
}

module.exports = async function run(globalConfig, config, environment, runtime, testPath, ...rest) {
  const file = relative(testPath);
  const circus = require(resolve(CIRCUS));
  if (!wanted(file)) {
    const { createEmptyTestResult } = require(resolve(["jest-cli", "@jest/test-result"]));
    return { ...createEmptyTestResult(), testFilePath: testPath, numPendingTests: 1, skipped: true };
  }

  // Tests that run in jest's main process can read its arguments, and a parser under test would reject ours.
  if (run.givenArguments) environment.global.process.argv = [...run.givenArguments];

  let message;
  function addCanary() {
    const { test, expect } = environment.global.test ? environment.global : runtime.requireModuleOrMock(testPath, "@jest/globals");
    test(canary, () => {
      message = held(falseAssertions({ expect, assert: require("node:assert") }));
      if (!message) throw new Error("This test must fail.");
    });
  }
  for (const method of canary ? ["requireModule", "unstable_importModule"] : []) {
    const load = runtime[method].bind(runtime);
    runtime[method] = (from, name, ...more) => {
      const loaded = load(from, name, ...more);
      if (from !== testPath || name) return loaded;
      if (method !== "requireModule") return loaded.then(addCanary);
      addCanary();
      return loaded;
    };
  }

  const handle = environment.handleTestEvent?.bind(environment);
  const ids = new Map();
  const reported = new Set();
  environment.handleTestEvent = (event, state) => {
    if (event.name === "run_start") collect(state.rootDescribeBlock, [], namer(file), file, ids);
    if (event.name === "test_done" && ids.has(event.test)) {
      // A failure is final only when the file ends, since jest may retry the test.
      const passed = !event.test.errors.length;
      record("jest", passed ? "passed" : "started", { id: ids.get(event.test), file });
      if (passed) reported.add(ids.get(event.test));
    }
    return handle?.(event, state);
  };

  let result;
  try {
    result = await (circus.default ?? circus)(globalConfig, config, environment, runtime, testPath, ...rest);
  } catch (error) {
    record("jest", "unloaded", { file, ...describe(error) });
    throw error;
  }
  const name = namer(file);
  for (const test of result.testResults) {
    const stack = test.failureMessages[0];
    const error = stack && describe({ name: /^\w+/.exec(stack)?.[0], message: stack.split(/\n +at /)[0].replace(/^\w+: /, ""), ...test.failureDetails?.[0], stack });
    const fields = { id: name([...test.ancestorTitles, test.title]), file, ...error, ...(test.title === canary && { message }) };
    if (test.status !== "passed" || !reported.has(fields.id)) record("jest", OUTCOMES[test.status] ?? "skipped", fields);
    // An error that arrives late lands on the canary, which runs last.
    const late = test.title === canary && test.failureMessages.length > 1 && test.failureMessages.find((text) => !text.includes("must fail"));
    if (late) record("jest", "error", { file, message: `Outside a test: ${late}` });
  }
  const { testExecError: error } = result;
  if (error && ids.size) recordError("jest", "Outside a test", { message: error.message || error.stack.replace(/^Error: /, "") }, file);
  else if (error) record("jest", "unloaded", { file, ...describe(error) });
  return canary ? withoutCanary(result) : result;
};

/** Before version 27, jest came without jest-circus. */
module.exports.fits = (jest) => {
  try {
    return Boolean(resolve(CIRCUS, require("node:fs").realpathSync(jest)));
  } catch {
    return false;
  }
};

function collect(block, titles, name, file, ids) {
  for (const child of block.children) {
    if (child.children) {
      collect(child, [...titles, child.name], name, file, ids);
    } else if (child.name !== canary) {
      ids.set(child, name([...titles, child.name]));
      record("jest", "not_run", { id: ids.get(child), file });
    }
  }
}

function withoutCanary(result) {
  const testResults = result.testResults.filter((test) => test.title !== canary);
  const count = (status) => testResults.filter((test) => test.status === status).length;
  const failed = count("failed") > 0 || result.testExecError;
  return {
    ...result,
    testResults,
    numFailingTests: count("failed"),
    numPassingTests: count("passed"),
    numPendingTests: count("pending"),
    failureMessage: failed ? result.failureMessage?.replace(new RegExp(`.*${canary}\\S*\\n\\n.*must fail[^●]*`), "") : null,
  };
}
