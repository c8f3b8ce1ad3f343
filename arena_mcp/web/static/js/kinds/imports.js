// An import: the challenges that were kept, and why the rest were not.

import { h, redraw } from "../lib/dom.js";
import { empty, panel, sentence, table } from "../lib/parts.js";
import { raceControl } from "../run/control.js";
import { group } from "../run/stage.js";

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
      "A challenge is kept once its tests prove the bug.",
    ),
    list(
      "Rejected",
      REJECTED,
      all.filter((each) => !each.id),
      "No candidate has been turned down.",
    ),
  ];
  return { element, update: ({ run }) => redraw(element, run.evidence.length, () => draw(run.evidence)) };
}

export const imports = () => ({ view: group("div.stack", decisions(), raceControl("Log")) });
