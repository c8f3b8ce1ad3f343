// A tournament: the recommendation, the evidence for it, and then the lanes that it is based on.

import { headToHead } from "../lib/comparisons.js";
import { h, redraw } from "../lib/dom.js";
import { splitFirstSentence } from "../lib/format.js";
import { badge, empty, panel, sentence } from "../lib/parts.js";
import { costChart, isRanked, standingsTable } from "../lib/standings.js";
import { runLog } from "../run/log.js";
import { group, staticView } from "../run/replay.js";
import { loaded, losses, patchQuality, terms } from "./explanations.js";
import { laneGrid } from "./grid.js";
import { laneDialog } from "./lane_dialog.js";

/** Lanes' own events may number millions, so they are fetched one lane at a time. */
const TYPES = ["run_state", "notice", "progress", "lane_added", "lane_started", "verdict"];

const hasVerdicts = ({ standings = [] }) => standings.some((row) => row.scored || row.unscored);
const adviceOf = (report) => (hasVerdicts(report) && report.recommendation?.summary) || "";

function recommendation(report) {
  if (!adviceOf(report)) return null;
  const { entrant, basis } = report.recommendation;
  const [first, rest] = splitFirstSentence(adviceOf(report));
  const finished = report.state === "finished";
  return h(
    `section.panel.recommendation.${entrant && finished ? "good" : "plain"}`,
    { "aria-label": "Recommendation" },
    h("header", h("h2", finished ? "Recommendation" : "Recommendation so far"), basis && badge(basis, "good")),
    h(
      "div.padded.stack",
      h("p.advice", first),
      rest && h("p", rest),
      report.caveats?.map((caveat) => h("p.warn", sentence(caveat))),
      terms(report),
    ),
  );
}

/** What the summary says beyond the recommendation. A run from release 0.1 ended with an older conclusion. */
function restOf(summary, report) {
  const advice = adviceOf(report);
  if (!advice) return summary;
  const rest = [advice, ...(report.caveats ?? [])].reduce((text, said) => text.replace(said, ""), summary).trim();
  return report.state !== "finished" || summary.includes(advice) ? rest : `When it ended: ${rest}`;
}

function evidence(report, open) {
  const { entrants = [], standings } = report;
  const colourOf = (entrant) => entrants.indexOf(entrant);
  if (!hasVerdicts(report)) {
    return panel("Standings", empty("No verdicts yet", "The standings appear as lanes are judged."));
  }
  return [
    panel("Standings", standingsTable(standings, { colourOf, recommended: report.recommendation?.entrant })),
    headToHead(report),
    h(
      "div.pair.even",
      standings.some(isRanked) && panel("Solve rate against cost", costChart(standings, colourOf)),
      losses(report, colourOf, open),
    ),
    patchQuality(report, colourOf, open),
    loaded(report, colourOf),
  ];
}

export function tournament(source) {
  let latest = {};
  const challengeOf = (lane) => latest.grid.find((cell) => cell.lanes.includes(lane))?.challenge;
  const dialog = laneDialog(source, (lane) => `${challengeOf(lane)} · lane ${lane}`);
  const [lead, element] = [h("div"), h("div.stack")];
  function draw(report) {
    latest = report;
    // The p-values and intervals change when the run ends, although the standings do not.
    const key = JSON.stringify({ ...report, summary: null });
    redraw(lead, key, () => recommendation(report));
    redraw(element, key, () => evidence(report, dialog.openSeveral));
  }
  const grid = laneGrid(dialog.open, source.challengeAddress);
  const view = group("div.stack", grid, runLog(), staticView(dialog.element));
  const report = { lead, element, draw, live: true, restOf: (summary) => restOf(summary, latest) };
  return { view, types: TYPES, report };
}
