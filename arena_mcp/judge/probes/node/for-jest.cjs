// Wraps jest-circus from outside the tests' context. Records each test, then runs the canary.
"use strict";
const { createRequire } = require("node:module");
const { canary, describe, falseAssertions, held, namer, record, relative, wanted } = require("./report.cjs");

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
  environment.handleTestEvent = (event, state) => {
    if (event.name === "run_start") collect(state.rootDescribeBlock, [], namer(file), file);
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
    record("jest", OUTCOMES[test.status] ?? "skipped", fields);
  }
  if (result.testExecError) record("jest", "unloaded", { file, ...describe(result.testExecError) });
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

function collect(block, titles, name, file) {
  for (const child of block.children) {
    if (child.children) collect(child, [...titles, child.name], name, file);
    else if (child.name !== canary) record("jest", "not_run", { id: name([...titles, child.name]), file });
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
