import test from "node:test";
import assert from "node:assert/strict";
import { compare, newest, satisfies } from "../src/index.js";

test("numbers are compared as numbers", () => {
  assert.equal(compare("1.10.0", "1.9.0"), 1);
});

test("alternatives and terms", () => {
  assert.equal(satisfies("2.1.0", "~1.2.3 || >=2.0.0 <3.0.0"), true);
  assert.equal(satisfies("1.3.0", "~1.2.3 || >=2.0.0 <3.0.0"), false);
});

test("a caret below 1.0.0 keeps the minor version", () => {
  assert.equal(newest(["0.2.3", "0.2.9", "0.3.0"], "^0.2.3"), "0.2.9");
});
