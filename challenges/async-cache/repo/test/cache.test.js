import test from "node:test";
import assert from "node:assert/strict";
import { Cache } from "../src/cache.js";

test("concurrent calls share one load", async () => {
  let loads = 0;
  const cache = new Cache({ load: async () => ++loads });
  assert.deepEqual(await Promise.all([cache.get("a"), cache.get("a")]), [1, 1]);
  assert.equal(await cache.get("a"), 1);
});

test("a failed load is tried again", async () => {
  let loads = 0;
  const cache = new Cache({ load: async () => (++loads === 1 ? Promise.reject(new Error("down")) : "up") });
  await assert.rejects(cache.get("a"), /down/);
  assert.equal(await cache.get("a"), "up");
});
