// A tournament's lanes as entrants × challenges. Each square opens its lane's replay.

import { h, redraw, setText, sync } from "../lib/dom.js";
import { count, entrantOf, words } from "../lib/format.js";
import { button, panel, scroller, toneOf } from "../lib/parts.js";
import { entrantName } from "../lib/standings.js";
import { isActive } from "../run/fold.js";

const SIGNS = { solved: "✓", failed: "✗", suspect: "!", unscored: "–", unverified: "?", running: "•", queued: "" };
const SQUARES_PER_PAGE = 1000;

/** `challengeAddress(id)` is given where there are pages for challenges. */
export function laneGrid(open, challengeAddress) {
  const [head, body] = [h("thead"), h("tbody")];
  const more = button("", () => (pages += 1) && draw(), ".more");
  const legend = Object.keys(SIGNS).map((state) => h("span", square("span", state), state));
  const grid = h("div", scroller("Entrants by challenges", h("table.grid", head, body)), more);
  let [pages, run, drawn] = [1, null, null];

  const stateOf = (lane) => lane.judgement?.verdict ?? (isActive(run, lane) ? "running" : "queued");
  const linked = (id) => (challengeAddress ? h("a", { href: challengeAddress(id) }, id) : id);

  function laneButton(lane) {
    const label = `${entrantOf(lane)} on ${lane.challenge}, repeat ${lane.repeat}: ${stateOf(lane)}`;
    const title =
      lane.verdict === "failed" && lane.judgement.cause ? `${label}, ${words(lane.judgement.cause)}` : label;
    const onclick = () => open(lane.lane);
    return square("button", stateOf(lane), { "aria-label": label, title, "data-lane": lane.lane, onclick });
  }

  function draw() {
    const entrants = [...new Set(Array.from(run.lanes.values(), entrantOf))];
    const rows = [...Map.groupBy(run.lanes.values(), (lane) => lane.challenge)];
    const limit = pages * Math.ceil(SQUARES_PER_PAGE / (rows[0]?.[1].length ?? 1));
    const cell = (lanes, entrant) =>
      h("td", h("div.squares", lanes.filter((lane) => entrantOf(lane) === entrant).map(laneButton)));
    const focused = body.contains(document.activeElement) && document.activeElement.dataset.lane;
    redraw(head, entrants.join(), () =>
      h(
        "tr",
        h("th", "Challenge"),
        entrants.map((entrant, index) => h("th", { scope: "col" }, entrantName(entrant, index))),
      ),
    );
    sync(
      body,
      rows.slice(0, limit),
      ([challenge, lanes]) => `${challenge} ${entrants.length} ${lanes.map(stateOf)}`,
      ([challenge, lanes]) =>
        h(
          "tr",
          h("th", { scope: "row" }, linked(challenge)),
          entrants.map((entrant) => cell(lanes, entrant)),
        ),
    );
    if (focused) body.querySelector(`[data-lane="${focused}"]`)?.focus({ preventScroll: true });
    more.hidden = rows.length <= limit;
    setText(more, count(rows.length - limit, "more challenge"));
  }

  function update(player) {
    if (drawn === player.position) return;
    [run, drawn] = [player.run, player.position];
    draw();
  }
  return { element: panel("All lanes", grid, h("span.legend", legend)), update };
}

function square(tag, state, attributes = {}) {
  return h(`${tag}.square.${state === "queued" ? "plain" : toneOf(state)}`, attributes, SIGNS[state]);
}
