// The arcade: one lane per model, with the board, each attempt and its mistake.

import { GAMES } from "../boards/index.js";
import { h, redraw, setText } from "../lib/dom.js";
import { compact, money, words } from "../lib/format.js";
import { excerpt, toneOf } from "../lib/parts.js";
import { pixelText } from "../lib/pixels.js";
import { runLog } from "../run/log.js";
import { laneFrame, sideBySide, terminal } from "../run/lanes.js";
import { group } from "../run/replay.js";
import { timeline } from "../run/timeline.js";

const NO_ATTEMPT = { answer: null, marks: [] };
const BANNERS = { correct: "solved!", wrong: "wrong", unreadable: "unreadable" };
const SIGNS = { correct: "✓", wrong: "✗", unreadable: "?" };

const attemptsOf = (lane, outcome) =>
  lane.rounds.flatMap((round) => round.attempts).filter((a) => a.outcome === outcome);

const FIGURES = {
  solved: (lane) => `${attemptsOf(lane, "correct").length}/${lane.rounds[0]?.puzzle.rounds ?? "–"}`,
  wrong: (lane) => attemptsOf(lane, "wrong").length,
  unreadable: (lane) => attemptsOf(lane, "unreadable").length,
  tokens: ({ metrics }) => `${metrics.tokens_estimated ? "~" : ""}${compact(metrics.tokens ?? 0)}`,
  cost: ({ metrics }) => money(metrics.cost_usd),
};

function screen({ puzzle }, attempt) {
  const board = GAMES[puzzle.game]?.draw(puzzle, attempt ?? NO_ATTEMPT);
  return [
    h("div.game-title", pixelText(words(puzzle.game)), pixelText(`round ${puzzle.round}/${puzzle.rounds}`)),
    h(
      "div.board",
      { "data-game": puzzle.game, "data-outcome": attempt?.outcome },
      board ?? excerpt(JSON.stringify(puzzle)),
    ),
    h(
      `div.game-result.${toneOf(attempt?.outcome)}`,
      pixelText(BANNERS[attempt?.outcome] ?? "ready"),
      h(
        "p",
        attempt?.message ?? `${puzzle.difficulty} · seed ${puzzle.seed}${puzzle.vision ? " · sent as a picture" : ""}`,
      ),
    ),
  ];
}

function gameLane(first) {
  const [gameScreen, picker, log] = [
    h("div.game-screen"),
    h("div.attempts", { role: "group", "aria-label": "Attempts" }),
    terminal(first),
  ];
  const frame = laneFrame(
    first,
    { title: first.model ?? first.agent, subtitle: "", shown: FIGURES },
    gameScreen,
    picker,
    log.element,
  );
  /** The attempt that the viewer chose, until the next attempt arrives. */
  let chosen = null;
  let [latest, progress] = [first, ""];
  frame.element.classList.add("game-lane");

  function pick(round, attempt) {
    const { outcome } = latest.rounds[round].attempts[attempt];
    const label = `Round ${round + 1}, attempt ${attempt + 1}: ${outcome}`;
    const onclick = () => ((chosen = [round, attempt]), show());
    const button = h(`button.${toneOf(outcome)}`, {
      "aria-label": label,
      title: label,
      "data-at": [round, attempt],
      onclick,
    });
    setText(button, SIGNS[outcome]);
    return button;
  }

  function show() {
    const { rounds } = latest;
    const [round, attempt] = chosen ?? [rounds.length - 1, (rounds.at(-1)?.attempts.length ?? 0) - 1];
    redraw(gameScreen, `${round} ${attempt}`, () =>
      rounds[round] ? screen(rounds[round], rounds[round].attempts[attempt]) : h("div.board", pixelText("get ready")),
    );
    redraw(picker, progress, () =>
      rounds.map(({ attempts }, index) =>
        h(
          "span",
          `R${index + 1}`,
          attempts.map((_, each) => pick(index, each)),
        ),
      ),
    );
    for (const button of picker.querySelectorAll("button"))
      button.ariaPressed = button.dataset.at === `${round},${attempt}`;
  }

  function update(lane, player) {
    const now = `${lane.rounds.length} ${lane.rounds.at(-1)?.attempts.length}`;
    latest = lane;
    if (now !== progress) {
      [chosen, progress] = [null, now];
      show();
    }
    frame.update(lane, player);
    log.update(lane.entries);
  }
  return { element: frame.element, update };
}

export function arcade() {
  return { view: group("div.stack", sideBySide(gameLane), group("div.pair", timeline(), runLog())) };
}
