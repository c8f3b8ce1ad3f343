// An import: the challenges that were kept, and why the rest were not.

import { h, redraw } from "../lib/dom.js";
import { empty, panel, sentence, table } from "../lib/parts.js";
import { runLog } from "../run/log.js";
import { group } from "../run/replay.js";

const KEPT = [
  ["Challenge", ({ id }) => h("b.good", id)],
  ["From", ({ name }) => name, ".prose"],
];
const REJECTED = [
  ["Candidate and reason", ({ name, reason }) => [h("b", name), h("p.dim", sentence(reason))], ".prose"],
];

function list(title, columns, rows, none) {
  return panel(`${title}: ${rows.length}`, rows.length ? table(title, columns, rows) : empty("None", none));
}

function decisions() {
  const element = h("div.split.long");
  const draw = (all) => [
    list(
      "Kept",
      KEPT,
      all.filter((each) => each.id),
      "A challenge is kept once its tests are shown to detect the bug.",
    ),
    list(
      "Rejected",
      REJECTED,
      all.filter((each) => !each.id),
      "No candidates were rejected.",
    ),
  ];
  return { element, update: ({ run }) => redraw(element, run.evidence.length, () => draw(run.evidence)) };
}

export const imports = () => ({ view: group("div.stack", decisions(), runLog()) });
