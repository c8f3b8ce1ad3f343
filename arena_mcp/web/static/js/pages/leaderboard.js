import { headToHead } from "../lib/comparisons.js";
import { h } from "../lib/dom.js";
import { awaited, empty, panel, sentence } from "../lib/parts.js";
import { costChart, isRanked, standingsTable } from "../lib/standings.js";
import { call } from "../sources/http.js";
import { filters } from "./filters.js";
import { intro, solveRateTable } from "./shared.js";

const KINDS = { "": "races and tournaments", race: "races", tournament: "tournaments", arcade: "arcade" };

function draw(board, rowHeading, isFiltered) {
  if (!board.standings.length && isFiltered)
    return panel("Standings", empty("No judged lane matches", h("a", { href: "leaderboard" }, "Clear the filters")));
  if (!board.standings.length) {
    return panel(
      "Standings",
      empty(
        "No standings yet",
        "Standings appear once a lane has been judged. ",
        h("a", { href: "./" }, "Start a race"),
        ".",
      ),
    );
  }
  return h(
    "div.stack",
    h("p.summary", sentence(board.summary)),
    panel("Standings", standingsTable(board.standings)),
    board.comparisons.length > 0 && headToHead(board),
    h(
      "div.pair.even",
      board.standings.some(isRanked) && panel("Solve rate against cost", costChart(board.standings)),
      board.grid.length > 0 && panel(`By ${rowHeading.toLowerCase()}`, solveRateTable(rowHeading, board)),
    ),
  );
}

export function page() {
  const { element, chosen } = filters(KINDS, { challenge: "Challenge, collection or game" });
  return [
    intro(
      "Leaderboard",
      "Lanes that failed through no fault of the entrant are listed as unscored and do not affect the rates.",
    ),
    element,
    awaited(
      "Loading",
      () => call("get_leaderboard", chosen),
      (board) => draw(board, chosen.kind === "arcade" ? "Game" : "Challenge", Object.keys(chosen).length > 0),
    ),
  ];
}
