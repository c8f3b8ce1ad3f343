// The dialog in which a tournament shows a lane's replay, alone or as one of several to choose from.

import { fill, h, redraw } from "../lib/dom.js";
import { button } from "../lib/parts.js";
import { group, replayView } from "../run/replay.js";
import { results } from "../run/results.js";
import { lanesAndTimeline } from "./race.js";

/** `nameOf(lane)` is the short name of a lane's challenge. */
export function laneDialog(source, nameOf) {
  let replay = null;
  const element = h("dialog", { "aria-label": "A lane's replay", onclose: () => element.open || replay.stop() });

  function play(lane, place) {
    const title = h("h2");
    const name = ({ run }) =>
      run.lanes.get(lane) && `${run.lanes.get(lane).challenge} · repeat ${run.lanes.get(lane).repeat}`;
    const named = { element: h("div"), update: (player) => name(player) && redraw(title, lane, () => name(player)) };
    replay?.stop();
    replay = replayView(source, { lane }, group("div.stack", named, results(source), lanesAndTimeline()));
    fill(place, replay.element);
    return title;
  }

  function show(title, ...content) {
    const close = button("Close", () => element.close());
    fill(element, h("div.stack", h("div.heading", title, close), content));
    element.showModal();
  }

  function open(lane) {
    const place = h("div");
    show(play(lane, place), place);
  }

  function openSeveral(title, lanes) {
    const place = h("div");
    const choice = (lane, index) =>
      h(
        "label.chip",
        h("input", { type: "radio", name: "lane", checked: index === 0, onchange: () => play(lane, place) }),
        nameOf(lane),
      );
    play(lanes[0], place);
    show(h("h2", title), h("div.chips", { role: "radiogroup", "aria-label": "Lanes" }, lanes.map(choice)), place);
  }
  return { element, open, openSeveral };
}
