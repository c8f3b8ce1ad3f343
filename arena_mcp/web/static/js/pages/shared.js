// What several pages show.

import { h } from "../lib/dom.js";
import { ago, percent, splitFirstSentence, whole } from "../lib/format.js";
import { awaited, badge, empty, panel, scroller, sentence } from "../lib/parts.js";
import { entrantName, isRanked } from "../lib/standings.js";
import { call, runAddress } from "../sources/http.js";

export const intro = (title, text) => h("header.intro", h("h1", title), h("p", text));

export function runRow({ run_id, kind, state, challenge, label, summary, created_at }) {
  const brief = kind === "tournament" && state === "finished" ? splitFirstSentence(summary)[0] : summary;
  return h(
    "a.run-row",
    { href: runAddress(run_id) },
    h("span.what", h("span.dim", `${kind} / `), h("b", challenge ?? run_id), label && h("span.label", label)),
    h("span.when", h("time.dim", ago(created_at)), badge(state)),
    h("span.run-summary", sentence(brief)),
  );
}

export function recentRuns(title, kind, advice) {
  const draw = ({ runs }) => (runs.length ? h("div.run-rows", runs.map(runRow)) : empty("Nothing here yet", advice));
  const all = h("a", { href: kind ? `history?kind=${kind}` : "history" }, "All");
  return panel(
    title,
    awaited("Loading", () => call("list_races", { kind, limit: 6 }), draw),
    all,
  );
}

/** One row per challenge and one column per entrant. A higher solve rate gives a brighter cell. */
export function solveRateTable(rowHeading, { standings, grid }) {
  const entrants = standings.toSorted((a, b) => isRanked(b) - isRanked(a)).map((row) => row.entrant);
  function cell(cells, entrant) {
    const { solved, scored } = cells.find((each) => each.entrant === entrant) ?? {};
    if (!scored) return h("td.rate-cell.dim", "–");
    return h(
      "td.rate-cell",
      { style: { "--rate": solved / scored } },
      h("b", percent(solved / scored)),
      h("small", `${whole(solved)}/${whole(scored)}`),
    );
  }
  const row = ([challenge, cells]) =>
    h(
      "tr",
      h("th", { scope: "row" }, challenge),
      entrants.map((entrant) => cell(cells, entrant)),
    );
  const head = h(
    "tr",
    h("th", rowHeading),
    entrants.map((entrant) => h("th", { scope: "col" }, entrantName(entrant))),
  );
  return scroller(
    "Solve rates",
    h(
      "table.grid.solve-rates",
      h("thead", head),
      h("tbody", [...Map.groupBy(grid, (each) => each.challenge)].map(row)),
    ),
  );
}
