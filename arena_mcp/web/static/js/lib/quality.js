// Why a lane lost, and what a reviewer would notice in its patch.

import { h } from "./dom.js";
import { count, whole } from "./format.js";

/** The same as `CAUSES` in domain/blame.py. */
export const CAUSES = {
  wrong_fix: "A test that the fix should make pass still fails.",
  broke_other_tests: "No test of the task fails, but something that worked before now does.",
  changed_nothing: "It finished without changing a source file.",
  out_of_calls: "It reached the limit on model calls.",
  out_of_budget: "It reached the limit on tokens or cost per lane.",
  out_of_time: "It reached the time limit.",
  no_progress: "It kept repeating the same action.",
  context_overflow: "Its conversation no longer fitted the model's context window.",
  unusable_output: "Its replies or its patch could not be used.",
  agent_crashed: "The agent crashed.",
  suspect: "The tests pass, but the patch defeats them.",
};

/** Small patches vary a lot, so a patch stands out only if it is several times the reference, and long too. */
export const isOversized = (lines, reference) => Number.isFinite(reference) && lines > 3 * reference + 20;

const sizeOf = ({ lines, files }) => `${count(lines, "line")} in ${count(files, "file")}`;

function ownTests(tests) {
  if (!tests) return h("span.dim", "none");
  const { added, passing, failing_on_base: catching } = tests;
  return [
    `${whole(added)} added, `,
    h(catching ? "span.good" : "span.warn", `${whole(catching)} failing on the base`),
    passing < added && h("span.warn", `, ${whole(added - passing)} not passing with this patch`),
  ];
}

/** Facts about one lane, under its verdict. `quality` is set only if it solved the challenge. */
export function laneFacts({ size, quality }, loaded) {
  const reference = quality?.reference;
  const names = (list) => list.map((name) => [h("code", name), " "]);
  const facts = [
    size?.files > 0 && [
      "Source changed",
      [
        h(isOversized(size.lines, reference?.lines) ? "span.warn" : "span", sizeOf(size)),
        reference && h("span.dim", ` · the reference: ${sizeOf(reference)}`),
      ],
    ],
    quality?.stray_files.length > 0 && ["Stray files", h("span.warn", names(quality.stray_files))],
    quality && ["Own tests", ownTests(quality.own_tests)],
    loaded.length > 0 && ["Loaded", names(loaded)],
  ].filter(Boolean);
  return (
    facts.length > 0 &&
    h(
      "dl.subject.padded",
      facts.map(([name, value]) => [h("dt", name), h("dd", value)]),
    )
  );
}
