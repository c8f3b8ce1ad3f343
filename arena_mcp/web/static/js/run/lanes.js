// Lanes side by side, each with its live metrics and a terminal.

import { h, outsideLink, redraw, setText } from "../lib/dom.js";
import { agentOf, compact, duration, money, whole, words } from "../lib/format.js";
import { badge, figures, tinted } from "../lib/parts.js";
import { entryKey, entryView } from "./entries.js";
import { hasEnded, isActive, workingTime } from "./fold.js";
import { scrollback } from "./scrollback.js";

/** Arena does not see a guest's model calls. */
const unlessGuest = (read) => (lane) => (lane.agent === "guest" && !lane.model ? "–" : read(lane));

const FIGURES = {
  tokens: unlessGuest(({ metrics }) => `${metrics.tokens_estimated ? "~" : ""}${compact(metrics.tokens ?? 0)}`),
  cost: ({ metrics }) => money(metrics.cost_usd),
  calls: unlessGuest(({ metrics }) => whole(metrics.model_calls ?? 0)),
  tools: ({ metrics }) => whole(metrics.tool_calls ?? 0),
  tests: ({ tests }) => (tests ? `${tests.passed}/${tests.total}` : "–"),
};

/** Keeps one view per lane. `create(lane)` gives { element, update(lane, player) }. */
export function sideBySide(create) {
  const element = h("div.lanes");
  const views = new Map();
  function update(player) {
    for (const [number, view] of views) view.element.hidden = !player.run.lanes.has(number);
    for (const lane of player.run.lanes.values()) {
      if (!views.has(lane.lane)) element.append(views.set(lane.lane, create(lane)).get(lane.lane).element);
      views.get(lane.lane).update(lane, player);
    }
  }
  return { element, update };
}

/** A lane's frame: its name, its phase or verdict, and its metrics. */
export function laneFrame(first, { title, subtitle, shown = FIGURES }, ...content) {
  const [state, clock] = [h("span.state"), h("span")];
  const values = Object.entries(shown).map(([name, read]) => [name, h("span"), read]);
  const element = h(
    "section.lane",
    { "aria-label": `Lane ${first.lane}: ${title}`, ...tinted(first.lane - 1) },
    h(
      "header",
      h("span.number", first.lane),
      h("div.who", h("h2", title), h("p", { title: subtitle }, subtitle)),
      state,
    ),
    figures([["time", clock], ...values]),
    content,
  );
  function update(lane, { run, now }) {
    const won = run.lanes.size > 1 && run.winner === lane.lane;
    const badges = badgesOf(run, lane, won);
    redraw(state, `${badges} ${lane.traceUrl}`, () => [
      lane.traceUrl && outsideLink(lane.traceUrl, "trace"),
      badges.map((parts) => badge(...parts)),
    ]);
    element.classList.toggle("active", isActive(run, lane));
    element.classList.toggle("idle", !lane.started);
    element.classList.toggle("won", won);
    setText(clock, duration(workingTime(run, lane, now)));
    for (const [, value, read] of values) setText(value, read(lane));
  }
  return { element, update };
}

function badgesOf(run, lane, won) {
  if (lane.judgement?.failure === "cancelled") return [["stopped"]];
  if (lane.judgement) return [...(won ? [["★ winner", "gold"]] : []), [lane.judgement.verdict]];
  if (hasEnded(run.state)) return [[run.state === "finished" ? "done" : "stopped"]];
  if (lane.open?.kind === "waiting") return [[`waiting: ${words(lane.open.on)}`, "warn"]];
  return [[lane.phase, "phase"]];
}

export const terminal = (lane) => scrollback(`Terminal of lane ${lane.lane}`, entryKey, entryView);

export function terminalLane(first) {
  const screen = terminal(first);
  const frame = laneFrame(first, { title: agentOf(first), subtitle: first.model ?? "no model" }, screen.element);
  function update(lane, player) {
    frame.update(lane, player);
    screen.update(lane.entries);
  }
  return { element: frame.element, update };
}
