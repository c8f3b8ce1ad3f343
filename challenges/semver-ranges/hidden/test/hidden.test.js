import test from "node:test";
import assert from "node:assert/strict";
import { compare, newest, satisfies } from "../src/index.js";

test("prereleases are in order", () => {
  const tags = ["2", "10", "999", "-1", "0a", "1e1", "Beta", "alpha", "alpha.1", "alpha.x", "rc-1", "rc-10", "rc-2"];
  const versions = [...tags.map((tag) => `1.0.0-${tag}`), "1.0.0"];
  for (const [i, a] of versions.entries()) {
    for (const [j, b] of versions.entries()) assert.ok(compare(a, b) === Math.sign(i - j), `${a} against ${b}`);
  }
});

test("the build is ignored", () => {
  assert.ok(compare("1.0.0+linux-x64", "1.0.0") === 0);
  assert.ok(compare("1.0.0-a-b+1", "1.0.0-a-b+2") === 0);
});

test("a caret keeps the first non-zero number", () => {
  assert.equal(satisfies("0.0.3", "^0.0.3"), true);
  assert.equal(satisfies("0.0.4", "^0.0.3"), false);
  assert.equal(satisfies("1.9.0", "^1.2.3"), true);
  assert.equal(satisfies("2.0.0", "^1.2.3"), false);
  assert.equal(satisfies("0.0.9", "~0.0.3"), true);
});

test("a prerelease needs a term with the same three numbers", () => {
  assert.equal(satisfies("1.2.3-rc.2", "^1.2.3-rc.1"), true);
  assert.equal(satisfies("1.2.4-rc.2", "^1.2.3-rc.1"), false);
  assert.equal(satisfies("2.0.0-rc.2", "^1.2.3-rc.1"), false);
  assert.equal(satisfies("1.2.4", "^1.2.3-rc.1"), true);
});

test("that term must be in the same alternative", () => {
  assert.equal(satisfies("1.5.0-beta", "^1.0.0 || =1.5.0-alpha"), false);
  assert.equal(satisfies("1.5.0-alpha", "^1.0.0 || =1.5.0-alpha"), true);
});

test("newest leaves its array alone", () => {
  const versions = ["1.10.0+b7", "2.0.0", "1.9.0"];
  assert.equal(newest(versions, "^1.0.0"), "1.10.0+b7");
  assert.equal(newest(versions, "^3.0.0"), null);
  assert.deepEqual(versions, ["1.10.0+b7", "2.0.0", "1.9.0"]);
});
