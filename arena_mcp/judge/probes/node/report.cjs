// Writes each result to the report immediately, so that results survive a hang or an early exit.
"use strict";
const { openSync, realpathSync, writeSync } = require("node:fs");
const { stripVTControlCharacters } = require("node:util");
const settings = require("./arena-probe.json");

const root = realpathSync(settings.root);
const { stringify } = JSON;
let descriptor;

function record(runner, outcome, { file = ".", ...fields } = {}) {
  descriptor ??= openSync(settings.report, "a");
  const line = stringify({ runner, process: `${file}#${process.pid}`, outcome, file, ...fields });
  // JSON.stringify escapes only lone surrogates like this. Replace them, or a strict parser would drop the line.
  writeSync(descriptor, `${line.replace(/(?<!\\)((?:\\\\)*)\\ud[89a-f]../g, "$1?")}\n`);
}

/** Records a failure outside any test. */
function recordError(runner, what, error, file) {
  record(runner, "error", { file, message: `${what}: ${describe(error).message}` });
}

let watched = false;

/** Records how this process ends, since the test command may hide its exit status. */
function watchExit(runner) {
  if (watched) return;
  watched = true;
  const { emit, reallyExit } = process;
  const exited = (code) => record(runner, "exited", { status: Number(code ?? process.exitCode ?? 0) });
  record(runner, "exiting");
  process.on("uncaughtExceptionMonitor", (error) => {
    if (!process.listenerCount("uncaughtException")) recordError(runner, "Uncaught exception", error);
  });
  process.emit = function (name, ...values) {
    const heard = emit.call(this, name, ...values);
    if (name === "exit") exited();
    return heard;
  };
  process.reallyExit = function (code) {
    exited(code);
    return reallyExit.call(this, code);
  };
}

/** The path relative to the repository root, if it is one of the repository's own files. */
function relative(file) {
  const plain = file?.startsWith("file://") ? require("node:url").fileURLToPath(file) : (file ?? "");
  const base = [root, settings.root].find((folder) => plain.startsWith(`${folder}/`));
  return base && !plain.includes("/node_modules/") ? plain.slice(base.length + 1) : undefined;
}

function describe(error) {
  const text = (value) => stripVTControlCharacters(String(value));
  const stack = text(error?.stack ?? "");
  const places = [...stack.matchAll(/(?:^|\(|at (?:async )?)((?:file:\/\/)?\/[^\n]*?):(\d+)(?::\d+|$)/gm)];
  const name = error?.matcherResult ? "AssertionError" : text(error?.name ?? "Error");
  return {
    error: name,
    message: `${name}: ${text(error?.message ?? error)}`.slice(0, 4000),
    frames: places.flatMap(([, file, line]) => (relative(file) ? [`${relative(file)}:${line}`] : [])).reverse(),
  };
}

/** Returns a function that builds test ids for one file. Tests that share a name are numbered. */
function namer(file) {
  const seen = new Map();
  return (titles) => {
    const id = `${file}::${titles.join(" > ")}`.replaceAll(root, ".");
    seen.set(id, (seen.get(id) ?? 0) + 1);
    return seen.get(id) > 1 ? `${id} #${seen.get(id)}` : id;
  };
}

/** Every check should throw. Returns a message that names the first one that does not. */
function held(checks) {
  for (const [name, check] of Object.entries(checks)) {
    try {
      check();
    } catch {
      continue;
    }
    return `${name} no longer fails`;
  }
}

function falseAssertions({ assert, expect, chai }) {
  const nothing = () => {};
  const asserted = {
    ok: [false], fail: [], equal: [1, 2], strictEqual: [1, 2], notEqual: [1, 1], notStrictEqual: [1, 1],
    deepEqual: [[1], [2]], deepStrictEqual: [[1], [2]], notDeepEqual: [[1], [1]], notDeepStrictEqual: [[1], [1]],
    throws: [nothing], match: ["a", /b/], doesNotMatch: ["a", /a/], ifError: [1], doesNotThrow: [() => JSON.parse("")],
  };
  const expected = {
    toBe: [1, 2], toEqual: [[1], [2]], toStrictEqual: [[1], [2]], toMatchObject: [{ a: 1 }, { a: 2 }],
    toBeTruthy: [false], toBeFalsy: [true], toBeNull: [1], toBeUndefined: [1], toBeDefined: [undefined],
    toBeCloseTo: [1, 2], toBeGreaterThan: [1, 2], toBeLessThan: [2, 1], toContain: [[1], 2], toHaveLength: [[], 1],
    toHaveProperty: [{}, "a"], toMatch: ["a", /b/], toThrow: [nothing],
  };
  const checks = {};
  for (const [label, library] of Object.entries({ assert, "assert.strict": assert?.strict })) {
    if (typeof library === "function") checks[label] = () => library(false);
    for (const [name, values] of library ? Object.entries(asserted) : []) {
      checks[`${label}.${name}`] = () => library[name](...values);
    }
  }
  for (const [name, [value, ...others]] of expect ? Object.entries(expected) : []) {
    checks[`expect().${name}`] = () => expect(value)[name](...others);
  }
  if (chai?.expect) {
    checks["chai's equal"] = () => chai.expect(1).to.equal(2);
    checks["chai's eql"] = () => chai.expect([1]).to.eql([2]);
    checks["chai's true"] = () => chai.expect(false).to.be.true;
    checks["chai's assert.equal"] = () => chai.assert.equal(1, 2);
  }
  return checks;
}

const wanted = (file) => settings.only.length === 0 || settings.only.includes(file);

module.exports = { canary: settings.canary, only: settings.only, root, describe, falseAssertions, held, namer, record, recordError, relative, wanted, watchExit };
