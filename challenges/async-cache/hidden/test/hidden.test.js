import test from "node:test";
import assert from "node:assert/strict";
import { Cache } from "../src/cache.js";

function controlled(options) {
  const loads = [];
  const load = () => new Promise((resolve, reject) => loads.push({ resolve, reject }));
  return { loads, cache: new Cache({ load, ...options }) };
}

test("a load that throws rejects, and is tried again", async () => {
  let loads = 0;
  const load = () => {
    if (++loads === 1) throw new Error("down");
  };
  const cache = new Cache({ load });
  await assert.rejects(cache.get("a"), /down/);
  assert.deepEqual([await cache.get("a"), await cache.get("a"), loads], [undefined, undefined, 2]);
});

test("freshness counts from the moment of storing", async () => {
  let time = 0;
  const { cache, loads } = controlled({ ttl: 10, now: () => time });
  const first = cache.get("a");
  time = 50;
  loads[0].resolve("old");
  await first;
  time = 59;
  cache.get("a");
  assert.equal(loads.length, 1);
  time = 60;
  cache.get("a");
  assert.equal(loads.length, 2);
});

test("set disowns a load", async () => {
  const { cache, loads } = controlled();
  const waiting = cache.get("a");
  cache.set("a", "new");
  loads[0].resolve("old");
  assert.deepEqual([await waiting, await cache.get("a")], ["old", "new"]);
});

for (const ending of ["resolve", "reject"]) {
  test(`a disowned load that ends with ${ending} leaves its successor alone`, async () => {
    const { cache, loads } = controlled();
    const first = cache.get("a").catch((reason) => reason);
    cache.delete("a");
    const second = cache.get("a");
    loads[0][ending]("old");
    assert.equal(await first, "old");
    const third = cache.get("a");
    assert.equal(loads.length, 2);
    loads[1].resolve("new");
    assert.deepEqual([await second, await third, await cache.get("a")], ["new", "new", "new"]);
  });
}

test("replacing a value evicts nothing", async () => {
  const cache = new Cache({ load: () => "loaded", capacity: 2 });
  cache.set("a", 1);
  cache.set("b", 2);
  cache.set("b", 3);
  assert.deepEqual([await cache.get("a"), await cache.get("b")], [1, 3]);
});

test("replacing a value makes it the most recent", async () => {
  const cache = new Cache({ load: () => "loaded", capacity: 3 });
  for (const [value, key] of ["a", "b", "a", "c", "d"].entries()) cache.set(key, value);
  assert.deepEqual([await cache.get("a"), await cache.get("b")], [2, "loaded"]);
});
