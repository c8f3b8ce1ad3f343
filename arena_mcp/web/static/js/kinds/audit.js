// An audit: the outcome and its evidence, above the lanes that produced it.

import { diffSize, diffView } from "../lib/diff.js";
import { fill, h, outsideLink } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { disclosure, figures, panel, toneOf } from "../lib/parts.js";
import { runLog } from "../run/log.js";
import { flagList, testList } from "../run/results.js";
import { caveatsOf, findsDefect, generatedTests, matchBadge, sourceView } from "./findings.js";
import { lanesAndTimeline } from "./race.js";

const OUTCOMES = { defect_found: "Defect found", no_defect_found: "No defect found", inconclusive: "Inconclusive" };
const VALIDATED = "Each generated test also ran on a corrected reference, and those that fail there are set aside.";
const UNVALIDATED =
  "Unvalidated: there is no reference solution to check the generated tests against, so they may be wrong.";

function outcomeView({ outcome, validated, score, generated_tests: tests, regressions }) {
  return h(
    `section.panel.outcome.${regressions.length ? "bad" : toneOf(outcome)}`,
    { "aria-label": "Outcome" },
    h(
      "div",
      h("h2", regressions.length ? count(regressions.length, "regression") : OUTCOMES[outcome]),
      h("p", validated ? VALIDATED : UNVALIDATED),
    ),
    figures([
      ["checks passed", `${score.passed}/${score.total}`],
      ["show a defect", tests.filter(findsDefect).length],
      ["set aside", tests.filter((test) => !test.valid).length],
    ]),
  );
}

function existingTests(report) {
  const named = (ids, outcome) => ids.map((id) => ({ id, outcome }));
  const lists = [
    ["Regressions", report.regressions],
    ["Failing", report.failing_tests],
    ["Failing on the base too", named(report.already_failing, "failed")],
    ["Removed or skipped by the change", named(report.dropped_tests, "dropped")],
  ];
  const summary = report.tests_total
    ? `${report.tests_passed} of ${count(report.tests_total, "test")} pass.`
    : "There are no existing tests.";
  return panel(
    "Existing tests",
    h(
      "div.padded.stack",
      h("p", summary),
      flagList(report.flags),
      lists.map(([title, tests]) => testList(`${title}: ${tests.length}`, tests)),
    ),
  );
}

function reference(citation) {
  const { url, title, excerpt, tests } = citation;
  return h(
    "div.finding",
    h("header", h("h3", outsideLink(url, title || url)), h("span.dim", url), matchBadge(citation)),
    h("blockquote", excerpt),
    tests.length > 0 &&
      h(
        "p.dim",
        "Cited by ",
        tests.map((name) => [h("code", name), " "]),
      ),
  );
}

function evidence(report) {
  const { patch, base, research, test_source: source, execution_log: log } = report;
  return [
    outcomeView(report),
    caveatsOf(report.caveats),
    h(
      "div.split",
      h(
        "div.stack",
        generatedTests(report.generated_tests, research),
        research.length > 0 && panel("References", h("div", research.map(reference))),
      ),
      h(
        "div.stack",
        Boolean(patch) && panel(base ? `The change against ${base}` : "The change", diffView(patch), diffSize(patch)),
        Boolean(source) && panel("Test source", sourceView(source)),
        existingTests(report),
        Boolean(log) &&
          panel(
            "Execution log",
            h(
              "div.padded",
              disclosure("Show the log", () => sourceView(log, 200)),
            ),
          ),
      ),
    ),
  ];
}

export function audit() {
  const element = h("div.stack");
  const draw = (report) => fill(element, report.outcome ? evidence(report) : null);
  return { view: lanesAndTimeline(runLog()), report: { element, draw } };
}
