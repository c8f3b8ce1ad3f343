import test from "node:test";
import assert from "node:assert/strict";
import { add } from "../src/math.js";

test("add sums two negative numbers", () => {
  assert.equal(add(-40, -2), -42);
});

test("add sums fractions", () => {
  assert.equal(add(0.25, 0.5), 0.75);
});
