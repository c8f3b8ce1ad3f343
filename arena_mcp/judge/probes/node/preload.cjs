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

// Do not record a runner that is started by a test.
if (!process.env._ARENA_INSIDE && require("node:worker_threads").isMainThread) {
  if (program === "jest" && has("for-jest.cjs") && require("./for-jest.cjs").fits(main)) {
    process.env._ARENA_INSIDE = fs.realpathSync(main);
    require("./report.cjs").record("jest", "started");
    setOptions(/^(--bail|-b)(=|$)/, ["--bail=0", `--testRunner=${probe("for-jest.cjs")}`]);
  } else if (program === "vitest" && has("for-vitest.mjs")) {
    process.env._ARENA_INSIDE = "1";
    const shown = process.argv.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
    setOptions(/^--bail(=|$)/, ["--bail=0", `--reporter=${probe("for-vitest.mjs")}`, ...shown]);
  } else if (!["npm", "npx", "yarn", "pnpm"].includes(program) && has("for-node.cjs")) {
    require("./for-node.cjs");
  }
}
