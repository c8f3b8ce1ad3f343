// An import: the challenges that were kept, and why the rest were not.

import { h, redraw } from "../lib/dom.js";
import { empty, panel, sentence, table } from "../lib/parts.js";
import { raceControl } from "../run/control.js";

const KEPT = [["Challenge", (id) => id]];
const REJECTED = [
  ["Candidate", ({ name }) => name],
  ["Reason", ({ reason }) => sentence(reason), ".prose"],
];

function evidence({ challenges = [], rejected = [] }) {
  const list = (title, columns, rows, none) =>
    panel(`${title}: ${rows.length}`, rows.length ? table(title, columns, rows) : empty("None", none));
  return [
    list("Kept", KEPT, challenges, "A challenge is kept once its tests prove the bug."),
    list("Rejected", REJECTED, rejected, "No candidate has been turned down."),
  ];
}

export function imports() {
  const element = h("div.split.long");
  const draw = (report) =>
    redraw(element, `${report.challenges?.length} ${report.rejected?.length}`, () => evidence(report));
  return { view: raceControl("Log"), report: { element, draw, live: true } };
}
