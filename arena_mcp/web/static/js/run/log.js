// The log of events that concern the whole run.

import { h } from "../lib/dom.js";
import { stopwatch, words } from "../lib/format.js";
import { panel, sentence, toneOf } from "../lib/parts.js";
import { entryView } from "./entries.js";
import { nameOf } from "./fold.js";
import { scrollback } from "./scrollback.js";

const describe = (run, lane) => `${nameOf(run, lane)} on ${lane.challenge}`;

const LINES = {
  run_state: ({ message, data }) => h("span", h(`b.${toneOf(data.state)}`, data.state), " ", sentence(message)),
  notice: ({ message, data }) => h(data.level === "warning" ? "span.warn" : "span", sentence(message)),
  waiting: ({ message, data }) => h("span.warn", message || `waiting: ${words(data.on)}`),
  lane_started: ({ lane }) => h("span.warn", `lane ${lane} was interrupted and is restarting`),
  verdict: ({ lane, data }, run) =>
    h(
      "span",
      `lane ${lane} ${describe(run, run.lanes.get(lane))} `,
      h(`b.${toneOf(data.verdict)}`, words(data.verdict)),
    ),
};

export function runLog() {
  let run;
  const draw = (event) =>
    h("div.logged", h("time", stopwatch(event.at - run.startedAt)), (LINES[event.type] ?? entryView)(event, run));
  const screen = scrollback("Run log", (event) => event.seq, draw);
  function update(player) {
    run = player.run;
    screen.update(run.log);
  }
  return { element: panel("Log", h("div.run-log", screen.element)), update };
}
