// Records mocha in the process that runs the tests, which is a worker under --parallel. Ends with the canary.
"use strict";
const path = require("node:path");
const { canary, describe, falseAssertions, held, namer, only, record, recordError, relative, root, wanted, watchExit } = require("./report.cjs");

const note = (outcome, fields) => record("mocha", outcome, { process: `#${process.pid}`, ...fields });
/** The run being recorded. Its tests may create other instances of Mocha, which are not. */
let current;

module.exports = function attach(Mocha) {
  // mocha 4 added titlePath(). Older versions are judged by their exit status.
  if (!Mocha.Runnable?.prototype.titlePath) return;
  const { loadFiles, loadFilesAsync, parallelMode, run } = Mocha.prototype;
  const { run: runTests } = Mocha.Runner.prototype;

  Mocha.prototype.loadFiles = function (...values) {
    if (!claim(this, Mocha)) return loadFiles.apply(this, values);
    try {
      return loadFiles.apply(this, values);
    } catch (error) {
      throw unloaded(error);
    }
  };
  Mocha.prototype.loadFilesAsync &&= async function (...values) {
    if (!claim(this, Mocha)) return loadFilesAsync.apply(this, values);
    if (!only.length) return loadFilesAsync.apply(this, values).catch((error) => Promise.reject(unloaded(error)));
    // The other files still load, since they may define root hooks.
    for (const file of this.files) {
      this.files = [file];
      await loadFilesAsync.apply(this, values).catch(unloaded);
    }
  };
  Mocha.prototype.parallelMode &&= function (enable = true) {
    return parallelMode.call(this, enable && !only.length);
  };
  Mocha.prototype.run = function (...values) {
    if (this.options.parallel && !process.env._ARENA_INSIDE) {
      this.options.bail = false;
      this.suite.bail(false);
      watchExit("mocha");
    }
    return run.apply(this, values);
  };
  Mocha.Runner.prototype.run = function (done, ...rest) {
    if (this.suite !== current?.mocha.suite) return runTests.call(this, done, ...rest);
    listen(this);
    return runTests.call(this, (failures) => finish(Mocha, () => done?.(failures)), ...rest);
  };
};

/** Starts recording this instance, unless a test created it. */
function claim(mocha, Mocha) {
  if (process.env._ARENA_INSIDE) return current?.mocha === mocha;
  process.env._ARENA_INSIDE = "1";
  current = { mocha, canaries: [] };
  note("started");
  if (!mocha.options.isWorker) watchExit("mocha");
  mocha.files = [...new Set([...mocha.files.map((file) => path.resolve(file)), ...only.map((file) => `${root}/${file}`)])];
  mocha.suite.on("pre-require", (_, file) => (current.loading = relative(file) ?? "."));
  mocha.suite.on("post-require", () => {
    note("loaded", { file: current.loading });
    current.loading = undefined;
    if (canary) current.canaries.push(makeCanary(mocha.suite, Mocha));
  });
  return true;
}

function unloaded(error) {
  note("unloaded", { file: current.loading, ...describe(error) });
  current.loading = undefined;
  return error;
}

process.on("exit", () => current?.loading && unloaded(new Error("The process exited before the tests ran.")));

function listen(runner) {
  const tests = new Map();
  const namers = new Map();
  let retried;
  function identify(test) {
    // Mocha retries a copy of the test.
    if (!tests.has(test) && test.currentRetry()) return retried;
    const file = relative(test.file) ?? ".";
    if (!namers.has(file)) namers.set(file, namer(file));
    if (!tests.has(test)) tests.set(test, { id: namers.get(file)(test.titlePath()), file });
    return tests.get(test);
  }
  function collect(suite) {
    suite.bail(false);
    suite.tests = suite.tests.filter((test) => wanted(relative(test.file)));
    for (const test of suite.tests) {
      if (test.fullTitle().search(runner._grep) >= 0 !== Boolean(runner._invert)) note("not_run", identify(test));
    }
    suite.suites.forEach(collect);
  }
  runner.on("start", () => collect(runner.suite));
  runner.on("test", (test) => (retried = identify(test)));
  runner.on("pass", (test) => note("passed", identify(test)));
  runner.on("pending", (test) => note("skipped", identify(test)));
  runner.on("fail", (failed, error) => {
    const hookOf = failed.title.startsWith('"after all"') ? undefined : failed.ctx?.currentTest;
    const test = failed.type === "test" ? failed : hookOf;
    if (test && !test.isPending()) note("failed", { ...identify(test), ...describe(error) });
    else recordError("mocha", failed.originalTitle ?? failed.title, error, relative(failed.file));
  });
}

/** Registers the canary as a test file would, then takes it out of the suite so that it is not counted. */
function makeCanary(suite, Mocha) {
  const state = current;
  function body() {
    state.message = held(falseAssertions({ assert: require("node:assert"), chai: loadedChai() }));
    if (!state.message) throw new Error("This test must fail.");
  }
  const register = { bdd: global.it, tdd: global.test }[state.mocha.options.ui ?? "bdd"];
  const count = suite.tests.length;
  register?.(canary, body);
  return suite.tests.splice(count)[0] ?? new Mocha.Test(canary, body);
}

function loadedChai() {
  const file = Object.keys(require.cache).find((name) => name.endsWith("/node_modules/chai/index.js"));
  return require.cache[file]?.exports;
}

function finish(Mocha, done) {
  const state = current;
  const suite = new Mocha.Suite("", new Mocha.Context());
  for (const test of state.canaries) suite.addTest(test);
  const runner = new Mocha.Runner(suite);
  runner.on("pass", () => note("passed", { id: canary, message: state.message }));
  runner.on("fail", () => note("failed", { id: canary }));
  runner.runSuite(suite, () => {
    current = undefined;
    delete process.env._ARENA_INSIDE;
    done();
  });
}
