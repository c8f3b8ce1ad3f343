import test from "node:test";
import assert from "node:assert/strict";
import { CsvParser } from "../src/csv.js";

function* everyCut(text) {
  const bytes = Buffer.from(text);
  for (let i = 0; i <= bytes.length; i++) {
    for (let j = i; j <= bytes.length; j++) yield [bytes.subarray(0, i), bytes.subarray(i, j), bytes.subarray(j)];
  }
  yield [...bytes].map((byte) => Buffer.of(byte));
}

function parse(chunks) {
  const parser = new CsvParser();
  return [...chunks.flatMap((chunk) => parser.write(chunk)), ...parser.end()];
}

const CASES = {
  "characters of several bytes": ["é,€\n😀", [["é", "€"], ["😀"]]],
  "byte order marks": ['\uFEFF"a",\uFEFFb', [["a", "\uFEFFb"]]],
  "doubled quotes": ['"""a""","",""""', [['"a"', "", '"']]],
  "quotes inside a bare field": ['5" nail,a""b', [['5" nail', 'a""b']]],
  "line endings": ['a\r\n\r\nb\rc\n\n"d\r\ne"\r\n', [["a"], ["b"], ["c"], ["d\r\ne"]]],
  "rows of empty fields": ['""\n\n,\n""', [[""], ["", ""], [""]]],
  "no input": ["", []],
};

for (const [name, [text, rows]] of Object.entries(CASES)) {
  test(`${name}, however they are cut`, () => {
    for (const chunks of everyCut(text)) assert.deepEqual(parse(chunks), rows);
  });
}

test("input that stops inside a quoted field", () => {
  for (const chunks of everyCut('a,"b""')) assert.throws(() => parse(chunks), SyntaxError);
});

test("a row is returned by the write that completes it", () => {
  assert.deepEqual(new CsvParser().write(Buffer.from('a,"b"\nc')), [["a", "b"]]);
});
