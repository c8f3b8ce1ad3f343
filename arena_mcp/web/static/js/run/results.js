// Each lane's result: its patch, its test results and the judge's flags, side by side.

import { diffSize, diffView } from "../lib/diff.js";
import { h, sync } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { badge, disclosure, excerpt, sentence, tinted } from "../lib/parts.js";
import { laneFacts } from "../lib/quality.js";
import { nameOf } from "./fold.js";
import { patchActions } from "./patch_actions.js";

export function flagList(flags = []) {
  const place = ({ file, line }) => file && h("code", line ? `${file}:${line}` : file);
  const item = (flag) => h("li", badge(words(flag.kind), "warn"), " ", place(flag), " ", flag.message);
  return flags.length > 0 && h("ul.notes", { "aria-label": "Flags" }, flags.map(item));
}

export function testList(title, tests = []) {
  const item = ({ id, outcome, message }) =>
    h("li", badge(outcome), " ", h("code", id), Boolean(message) && excerpt(message, { lines: 6, classes: ".output" }));
  return tests.length > 0 && disclosure(title, () => h("ul.notes", tests.map(item)));
}

function testSummary({ passed, total, runner, hidden, note, failed = [], left_out: leftOut = [] } = {}) {
  const about = [runner, hidden && "with hidden tests"].filter(Boolean).join(", ");
  return [
    total > 0 &&
      h(
        "p.score",
        h("b", `${passed}/${total}`),
        h("span.meter", { style: { "--share": `${(passed / total) * 100}%` } }),
        h("span.dim", about),
      ),
    Boolean(note) && h("p.dim", sentence(note)),
    testList(`${count(failed.length, "test")} did not pass`, failed),
    testList(`${count(leftOut.length, "test")} left out`, leftOut),
  ];
}

function result({ lane, patch, leftOutPatch, judgement, loaded }, name, source) {
  const cause = judgement.verdict === "failed" && judgement.cause && badge(judgement.cause, "bad");
  return h(
    "section.panel.result",
    { "aria-label": `Result of lane ${lane}`, ...tinted(lane - 1) },
    h("header", h("h2", `${lane} ${name}`), Boolean(patch) && diffSize(patch), badge(judgement.verdict), cause),
    laneFacts(judgement, loaded),
    patch ? diffView(patch) : h("p.padded.dim", patch === null ? "No patch was judged." : "No changes."),
    patchActions(source, { lane, patch, judgement }),
    h(
      "div.padded.stack",
      h("p", sentence(judgement.reason)),
      judgement.warnings?.map((warning) => h("p.warn", sentence(warning))),
      flagList(judgement.flags),
      Boolean(leftOutPatch) && disclosure("Changes that were left out", () => diffView(leftOutPatch)),
      testSummary(judgement.tests),
    ),
  );
}

export function results(source) {
  const element = h("div.lanes");
  function update({ run }) {
    const judged = [...run.lanes.values()].filter((lane) => lane.started && lane.judgement);
    sync(
      element,
      judged,
      (lane) => lane.lane,
      (lane) => result(lane, nameOf(run, lane), source),
    );
  }
  return { element, update };
}
