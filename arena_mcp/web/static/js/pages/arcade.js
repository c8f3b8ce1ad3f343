import { GAMES } from "../boards/index.js";
import { playerPicker } from "../forms/entrants.js";
import { fieldsOf, limits, row } from "../forms/fields.js";
import { modelNotice } from "../forms/models.js";
import { problems } from "../forms/setup.js";
import { formPanel } from "../forms/start.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { awaited, empty, panel, tinted } from "../lib/parts.js";
import { pixelIcon, pixelText } from "../lib/pixels.js";
import { standingsTable } from "../lib/standings.js";
import { call } from "../sources/http.js";
import { intro, recentRuns, solveRateTable } from "./shared.js";

function gamePicker() {
  const option = ([game, { icon, about }], index) =>
    h(
      "label.game-option",
      tinted(index),
      h("input", { type: "radio", name: "game", value: game, checked: index === 0, "aria-label": words(game) }),
      pixelIcon(icon),
      pixelText(words(game)),
      h("small", about),
    );
  const element = h(
    "div.game-options",
    { role: "radiogroup", "aria-label": "Game" },
    Object.entries(GAMES).map(option),
  );
  const write = ({ game }) => element.querySelectorAll("input").forEach((box) => (box.checked ||= box.value === game));
  return { element, read: () => ({ game: element.querySelector(":checked").value }), write };
}

function form(schema, offered) {
  const field = fieldsOf(schema);
  const parts = [
    problems(),
    gamePicker(),
    playerPicker(schema, offered),
    row(
      field("difficulty"),
      field("rounds"),
      field("max_attempts"),
      field("seed", { placeholder: "random" }),
      field("label"),
      field("vision"),
    ),
    limits(field, "The default time is per round, and each possible attempt adds a model call."),
    modelNotice(({ models }) => models, { namesReceiver: false }),
  ];
  return { verb: "Play", parts };
}

function scores(board) {
  if (!board.standings.length) return panel("High scores", empty("No high scores yet", "Pick a game and play."));
  return h(
    "div.stack",
    panel(
      "High scores",
      [standingsTable(board.standings, { brief: true }), h("p.padded.dim.fine", board.summary)],
      h("a", { href: "leaderboard?kind=arcade" }, "All"),
    ),
    panel("Model × game", solveRateTable("Game", board)),
  );
}

export const page = () => [
  intro(
    pixelText("arcade"),
    "Models solve newly generated puzzles. After a wrong answer, a model is told which rule it broke and tries again.",
  ),
  h(
    "div.split.arcade",
    formPanel("New game", "start_arcade", form),
    h(
      "div.stack",
      awaited("Loading", () => call("get_leaderboard", { kind: "arcade" }), scores),
      recentRuns("Recent games", "arcade", "Every game can be replayed, attempt by attempt."),
    ),
  ),
];
