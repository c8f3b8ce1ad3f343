// A tournament: the standings and comparisons, then the lanes that they are based on.

import { fill, h, redraw } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { badge, button, empty, panel, table } from "../lib/parts.js";
import { costChart, entrantName, standingsTable } from "../lib/standings.js";
import { runLog } from "../run/log.js";
import { results } from "../run/results.js";
import { group, replayView, staticView } from "../run/replay.js";
import { laneGrid } from "./grid.js";
import { lanesAndTimeline } from "./race.js";

/** Lanes' own events may number millions, so they are fetched one lane at a time. */
const TYPES = ["run_state", "notice", "progress", "lane_added", "lane_started", "verdict"];

const pValue = (p) => (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);

function comparisons(rows) {
  const columns = [
    ["Pair", (row) => h("div.versus", entrantName(row.a), h("span.dim", "against"), entrantName(row.b))],
    [
      "Won–tied–lost",
      (row) => [[row.wins, row.ties ?? 0, row.losses].map(whole).join("–"), h("small", pValue(row.p_value))],
      ".number",
    ],
    ["Better", (row) => (row.better ? h("span.good", entrantName(row.better)) : badge("too early"))],
  ];
  const note = h("p.padded.dim.fine", "Counted by challenge, so repeats do not inflate the evidence.");
  return rows.length
    ? [table("Comparisons", columns, rows), note]
    : empty("No pairs", "A comparison needs two entrants.");
}

function evidence({ entrants = [], standings = [], comparisons: pairs = [] }) {
  const colourOf = (entrant) => entrants.indexOf(entrant);
  if (!standings.some((row) => row.scored || row.unscored)) {
    return panel("Standings", empty("No verdicts yet", "The standings appear as lanes are judged."));
  }
  return [
    panel("Standings", standingsTable(standings, { colourOf })),
    h(
      "div.pair.even",
      panel("Solve rate against cost", costChart(standings, colourOf)),
      panel("Head to head", comparisons(pairs)),
    ),
  ];
}

function laneDialog(source) {
  let replay = null;
  const element = h("dialog", { "aria-label": "A lane's replay", onclose: () => element.open || replay.stop() });
  function open(lane) {
    const title = h("h2");
    const name = ({ run }) =>
      run.lanes.get(lane) && `${run.lanes.get(lane).challenge} · repeat ${run.lanes.get(lane).repeat}`;
    const named = { element: h("div"), update: (player) => name(player) && redraw(title, lane, () => name(player)) };
    replay?.stop();
    replay = replayView(source, { lane }, group("div.stack", named, lanesAndTimeline(), results()));
    fill(
      element,
      h(
        "div.stack",
        h(
          "div.heading",
          title,
          button("Close", () => element.close()),
        ),
        replay.element,
      ),
    );
    element.showModal();
  }
  return { element, open };
}

export function tournament(source) {
  const dialog = laneDialog(source);
  const element = h("div.stack");
  const draw = (report) => redraw(element, JSON.stringify(report.standings), () => evidence(report));
  const view = group("div.stack", laneGrid(dialog.open), runLog(), staticView(dialog.element));
  return { view, types: TYPES, report: { element, draw, live: true } };
}
