// An audit: the outcome and its evidence, above the lanes that produced it.

import { diffSize, diffView } from "../lib/diff.js";
import { fill, h, outsideLink, redraw } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { disclosure, excerpt, figures, panel, sentence, toneOf } from "../lib/parts.js";
import { runLog } from "../run/log.js";
import { patchActions } from "../run/patch_actions.js";
import { flagList, testList } from "../run/results.js";
import { caveatsOf, findsDefect, generatedTests, matchBadge, sourceView } from "./findings.js";
import { lanesAndTimeline } from "./race.js";

const OUTCOMES = { defect_found: "Defect found", no_defect_found: "No defect found", inconclusive: "Inconclusive" };
const VALIDATED = "Each generated test also ran on a corrected reference, and those that fail there are set aside.";
const UNVALIDATED =
  "Unvalidated: there is no reference solution to check the generated tests against, so they may be wrong.";
const BROKEN = "These tests cannot run, so they say nothing about the code.";
const MAX_LEADING = 20;

/** Tests that fail with the same message, as after a broken import, share one copy of it. */
function openList(title, notes, explanation) {
  const groups = new Map();
  for (const { id, message } of notes.slice(0, MAX_LEADING)) groups.set(message, [...(groups.get(message) ?? []), id]);
  const group = ([message, ids]) =>
    h(
      "li",
      ids.map((id) => h("div", h("code", id))),
      Boolean(message) && excerpt(message, { lines: 6, classes: ".output" }),
    );
  const rest = notes.slice(MAX_LEADING);
  return (
    notes.length > 0 && [
      title && h("h3", title),
      explanation && h("p", explanation),
      h("ul.notes", [...groups].map(group)),
      testList(count(rest.length, "more test"), rest),
    ]
  );
}

/** What the existing tests found, or why they found nothing. It matters more than the generated tests' score. */
function leadingEvidence(report) {
  const { regressions, failing_tests: failing, broken_tests: broken = [], tests_problem: problem } = report;
  const output = Boolean(report.tests_output) && excerpt(report.tests_output, { lines: 14, classes: ".output" });
  return [
    openList(null, regressions),
    openList("Failing tests", failing),
    openList("Broken tests", broken, BROKEN),
    Boolean(problem) && !broken.length && [h("p", sentence(problem)), output],
  ].filter(Boolean);
}

function outcomeView(report) {
  const { outcome, validated, score, generated_tests: tests, regressions } = report;
  const leading = leadingEvidence(report);
  const byGeneratedTests = tests.some(findsDefect) || (tests.length > 0 && !leading.length);
  return h(
    `section.panel.outcome.${toneOf(outcome)}`,
    { "aria-label": "Outcome" },
    h(
      "div",
      h("h2", regressions.length ? count(regressions.length, "regression") : OUTCOMES[outcome]),
      !leading.length && tests.length > 0 && h("p", validated ? VALIDATED : UNVALIDATED),
      !leading.length && !tests.length && h("p", "No tests were generated."),
      leading.length > 0 && h("div.stack.leading", leading),
      leading.length > 0 && byGeneratedTests && h("p", validated ? VALIDATED : UNVALIDATED),
    ),
    byGeneratedTests &&
      figures([
        ["checks passed", `${score.passed}/${score.total}`],
        ["show a defect", tests.filter(findsDefect).length],
        ["set aside", tests.filter((test) => !test.valid).length],
      ]),
  );
}

function subjectView({ subject, commit, base, test_command: command, expected_behavior: behaviour }) {
  const facts = [
    ["Subject", subject],
    ["Commit", commit?.slice(0, 8)],
    ["Compared with", base],
    ["Test command", command],
    ["Stated behaviour", behaviour ? excerpt(behaviour, { lines: 8 }) : "None"],
  ];
  const rows = facts.map(([name, value]) => Boolean(value) && [h("dt", name), h("dd", value)]);
  return panel("What was audited", h("dl.padded.subject", rows));
}

function testCount(report) {
  const { tests_passed: passed, tests_total: total, by_id: byId = true } = report;
  if (total) return `${passed} of ${count(total, "test")} passed.`;
  if (!byId && !report.tests_problem) return "Only the command's exit status could be read.";
  return report.test_command === null ? "No tests were given." : "No test reported a result.";
}

function existingTests(report) {
  const named = (ids = [], outcome) => ids.map((id) => ({ id, outcome }));
  const lists = [
    ["Failing on the base too", named(report.already_failing, "failed")],
    ["Removed or skipped by the change", named(report.dropped_tests, "dropped")],
    ["Flaky, so not counted", named(report.flaky_tests, "flaky")],
  ];
  return panel(
    "Existing tests",
    h(
      "div.padded.stack",
      h("p", testCount(report)),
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

function evidence(report, repairActions) {
  const { patch, base, research, test_source: source, execution_log: log } = report;
  return [
    outcomeView(report),
    caveatsOf(report.caveats),
    h(
      "div.split",
      h(
        "div.stack",
        subjectView(report),
        generatedTests(report.generated_tests, research),
        research.length > 0 && panel("References", h("div", research.map(reference))),
      ),
      h(
        "div.stack",
        Boolean(report.pasted_source) && panel("Pasted code", sourceView(report.pasted_source)),
        Boolean(report.pasted_tests) && panel("Pasted tests", sourceView(report.pasted_tests)),
        Boolean(patch) &&
          panel(base ? `The change against ${base}` : "The change", [diffView(patch), repairActions], diffSize(patch)),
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

export function audit(source) {
  const [element, repairActions] = [h("div.stack"), h("div")];
  // The page's summary already says why an audit did not finish.
  const draw = (report) =>
    fill(element, report.state === "finished" && !report.error ? evidence(report, repairActions) : null);
  const view = lanesAndTimeline(runLog());
  function update(player) {
    view.update(player);
    const repair = player.run.lanes.get(1);
    if (repair?.judgement) redraw(repairActions, repair.lane, () => patchActions(source, repair));
  }
  return { view: { ...view, update }, report: { element, draw } };
}
