// The verifier's generated tests, in an audit and at the end of a race.

import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { badge, disclosure, excerpt, panel, sentence, table } from "../lib/parts.js";

const FAILURES = {
  assertion: "an assertion failed",
  exception: "the code raised an exception",
  broken: "the test is broken",
};

export const findsDefect = (test) => test.valid && ["failed", "timed_out"].includes(test.on_candidate);
export const caveatsOf = (caveats = []) => caveats.map((text) => h("div.callout.warn", h("p", sentence(text))));
export const sourceView = (text, lines = 40) => excerpt(text, { lines, classes: ".source" });

function finding(test, research) {
  const { name, rationale, on_candidate, on_reference, valid, set_aside, failure, output } = test;
  const cited = research.filter((citation) => citation.tests?.includes(name));
  const shownOutput = () => excerpt(output, { lines: 14, classes: ".output" });
  return h(
    "div.finding",
    h(
      "header",
      h(findsDefect(test) ? "h3.bad" : "h3", name),
      h("span.dim", "candidate ", badge(on_candidate, valid ? undefined : "plain")),
      on_reference && h("span.dim", "reference ", badge(on_reference)),
      !valid && badge("invalid"),
    ),
    Boolean(rationale) && h("p", rationale),
    set_aside && h("p.warn", "Set aside: ", sentence(set_aside)),
    cited.map((citation) => h("blockquote", citation.excerpt, " ", matchBadge(citation))),
    Boolean(output) &&
      (findsDefect(test)
        ? [h("span.bad", FAILURES[failure] ?? words(on_candidate)), shownOutput()]
        : disclosure(FAILURES[failure] ?? "output", shownOutput)),
  );
}

export function matchBadge({ matched, checked = true, tests = [] }) {
  if (!tests.length) return null;
  if (matched) return badge("matched");
  return checked ? badge("not in the page", "warn") : badge("could not be checked");
}

export function generatedTests(tests, research) {
  const ordered = tests.toSorted((a, b) => findsDefect(b) - findsDefect(a));
  const findings = ordered.map((test) => finding(test, research));
  return tests.length > 0 && panel("Generated tests", h("div", findings));
}

/** One row per test and one column per lane, to show where two passing patches differ. */
export function verification({ verification: found }) {
  if (!found) return null;
  const { lanes, differences, caveats, test_source: source, validated } = found;
  const differing = new Set(differences.map((each) => each.name));
  const tests = [...new Map(lanes.flatMap((lane) => lane.generated_tests).map((test) => [test.name, test])).values()];
  const about = (test) => [
    h("code", test.name),
    differing.has(test.name) && [" ", badge("results differ", "warn")],
    !test.valid && [" ", badge("invalid")],
    h("p.dim", test.set_aside ?? test.rationale),
  ];
  const column = ({ lane, outcome, generated_tests: own }) => [
    [`Lane ${lane} `, badge(outcome)],
    (test) =>
      badge(own.find((each) => each.name === test.name)?.on_candidate ?? "not_run", test.valid ? undefined : "plain"),
  ];
  return panel(
    "Generated tests on each patch",
    [
      tests.length > 0 && table("Generated tests by lane", [["Test", about, ".prose"], ...lanes.map(column)], tests),
      h("div.padded.stack", caveatsOf(caveats), Boolean(source) && disclosure("Test source", () => sourceView(source))),
    ],
    tests.length > 0 && [h("span.dim", count(differences.length, "difference")), !validated && badge("unvalidated")],
  );
}
