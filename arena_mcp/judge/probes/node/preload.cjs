// Loaded into every Node process of a test command. Picks the probe for the runner that the process is running.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const main = process.argv[1] ?? "";
const program = path.basename(main).replace(/(-cli)?\.[cm]?js$/, "");
const probe = (name) => path.join(__dirname, name);
const has = (name) => fs.existsSync(probe(name));

/** Replaces the command's own options, because a runner treats a repeated option as a list. */
function setOptions(drop, add) {
  const given = process.argv.slice(2);
  const dropped = (word, index) => drop.test(word) || (/^\d+$/.test(word) && drop.test(given[index - 1] ?? ""));
  process.argv.splice(2, Infinity, ...given.filter((word, index) => !dropped(word, index)), ...add);
}

/** vite may refuse to load a file from outside the project, but it leaves a data URL to Node. */
function asDataUrl(file) {
  const source = `export { default } from "${require("node:url").pathToFileURL(file)}";`;
  return `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`;
}

/** Calls a function with the exports of a package's CommonJS file when it loads. The keys are like `tape/index.js`. */
function onLoad(listeners) {
  const { prototype } = require("node:module");
  const { load } = prototype;
  prototype.load = function (file) {
    load.call(this, file);
    listeners[file.split("/node_modules/").at(-1)]?.(this.exports);
  };
}

/** ava 3 is CommonJS, and its files must load in its own order. Later versions are ES modules. */
function attachToAva(folder, file, attach) {
  const { type, version } = require(`${folder}/package.json`);
  const listener = (exported) => require("./for-ava.cjs")[attach](exported, folder);
  const url = require("node:url").pathToFileURL(`${folder}/${file}`);
  if (type === "module") process.nextTick(() => import(url).then((module) => listener(module.default)).catch(() => {}));
  else if (version.startsWith("3.")) onLoad({ [`ava/${file}`]: listener });
}

const { _ARENA_AVA: avaWorker } = process.env;
const ava = /^(ava|cli)$/.test(program) && fs.existsSync(main) && /^.*\/node_modules\/ava(?=\/)/.exec(fs.realpathSync(main));

if (avaWorker) {
  delete process.env._ARENA_AVA;
  attachToAva(avaWorker, "lib/runner.js", "inWorker");
} else if (!process.env._ARENA_INSIDE && require("node:worker_threads").isMainThread) {
  // A runner that is started by a test is not recorded.
  if (program === "jest" && has("for-jest.cjs") && require("./for-jest.cjs").fits(main)) {
    process.env._ARENA_INSIDE = fs.realpathSync(main);
    require("./report.cjs").record("jest", "started");
    require("./report.cjs").watchExit("jest");
    require("./for-jest.cjs").givenArguments = [...process.argv];
    setOptions(/^(--bail|-b)(=|$)/, ["--bail=0", `--testRunner=${probe("for-jest.cjs")}`]);
  } else if (program === "vitest" && has("for-vitest.mjs")) {
    process.env._ARENA_INSIDE = "1";
    const shown = process.argv.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
    setOptions(/^--bail(=|$)/, ["--bail=0", `--reporter=${asDataUrl(probe("for-vitest.mjs"))}`, ...shown]);
    require("./report.cjs").watchExit("vitest");
  } else if (ava && has("for-ava.cjs")) {
    process.env._ARENA_INSIDE = "1";
    attachToAva(ava[0], "lib/api.js", "inMainProcess");
  } else if (!["npm", "npx", "yarn", "pnpm"].includes(program)) {
    if (has("for-node.cjs")) require("./for-node.cjs");
    // These two can be loaded as libraries, so the program's name says nothing.
    const attach = (name) => (exported) => has(name) && require(probe(name))(exported);
    onLoad({ "mocha/lib/mocha.js": attach("for-mocha.cjs"), "tape/lib/results.js": attach("for-tape.cjs") });
  }
}
