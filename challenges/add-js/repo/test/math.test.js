import test from "node:test";
import assert from "node:assert/strict";
import { add } from "../src/math.js";

test("add sums positive numbers", () => {
  assert.equal(add(2, 3), 5);
});

test("add handles negative values", () => {
  assert.equal(add(-2, 3), 1);
});
