import test from "node:test";
import assert from "node:assert/strict";
import { CsvParser } from "../src/csv.js";

function parse(...chunks) {
  const parser = new CsvParser();
  return [...chunks.flatMap((chunk) => parser.write(Buffer.from(chunk))), ...parser.end()];
}

test("rows and fields", () => {
  assert.deepEqual(parse("a,b\r\n1,", "2\n"), [
    ["a", "b"],
    ["1", "2"],
  ]);
});

test("a quoted field", () => {
  assert.deepEqual(parse('"a,""b""\n",c'), [['a,"b"\n', "c"]]);
});

test("a chunk that ends between two quotes", () => {
  assert.deepEqual(parse('"5"', '" nail"'), [['5" nail']]);
});
