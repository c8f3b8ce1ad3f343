// The tests that a race's entrants added, on the base and on every patch.

import { h } from "../lib/dom.js";
import { count, whole } from "../lib/format.js";
import { badge, panel, sentence, table } from "../lib/parts.js";
import { caveatsOf } from "./findings.js";

const ABOUT =
  "The tests that each entrant added, run on the base and on every patch. " +
  "They change no verdict: a test may expect something that only its author's patch does.";

function about({ test, author, disagree, messages }) {
  const why = ([lane, message]) => message && h("p.dim", `Lane ${lane}: `, message);
  return [
    h("code", test),
    h("p.dim", `Added by lane ${author} `, disagree && badge("patches disagree", "warn")),
    Object.entries(disagree ? messages : {}).map(why),
  ];
}

export function crossTests({ cross_tests: tests = [], cross_test_notes: notes = [] }) {
  if (!tests.length && !notes.length) return null;
  const column = (lane) => {
    const passed = tests.filter((test) => test.on_lanes[lane] === "passed").length;
    const heading = [`Lane ${lane}`, h("p.dim", `${whole(passed)}/${whole(tests.length)}`)];
    return [heading, (test) => badge(test.on_lanes[lane])];
  };
  const columns = [
    ["Test", about, ".prose"],
    ["Base", (test) => badge(test.on_base, "plain")],
    ...Object.keys(tests[0]?.on_lanes ?? {}).map(column),
  ];
  const differing = tests.filter((test) => test.disagree).length;
  return panel(
    "Cross tests",
    [
      tests.length > 0 && h("div.cross-tests", table("Cross tests by lane", columns, tests)),
      h("div.padded.stack", h("p.dim", sentence(ABOUT)), caveatsOf(notes)),
    ],
    differing > 0 && h("span.dim", count(differing, "disagreement")),
  );
}
