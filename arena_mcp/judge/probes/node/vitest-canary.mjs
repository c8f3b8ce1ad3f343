// A vitest setup file. The canary is collected before the file's own tests, so it is moved to the end.
import assert from "node:assert";
import { createRequire } from "node:module";
import { beforeAll, expect, test } from "vitest";

const { canary, falseAssertions, held } = createRequire(import.meta.url)("./report.cjs");

test.fails(canary, ({ task }) => {
  task.meta.held = held(falseAssertions({ expect, assert }));
  if (!task.meta.held) throw new Error("This test must fail.");
});

beforeAll(() => {
  const file = globalThis.__vitest_worker__?.current;
  const index = file?.tasks?.findIndex((task) => task.name === canary) ?? -1;
  if (index >= 0) file.tasks.push(...file.tasks.splice(index, 1));
});
