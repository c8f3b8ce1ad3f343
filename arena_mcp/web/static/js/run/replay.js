// Plays a stream of events on a view, with the replay controls above it.

import { fill, h } from "../lib/dom.js";
import { failure, loading } from "../lib/parts.js";
import { Player } from "./player.js";
import { replayControls } from "./controls.js";

/** A view is { element, update(player) }. */
export function group(selector, ...views) {
  const element = h(
    selector,
    views.map((view) => view.element),
  );
  return { element, update: (player) => views.forEach((view) => view.update(player)) };
}

export const staticView = (element) => ({ element, update() {} });

/** Plays the events of `source` that pass `filter` ({ lane, types }) on `view`, until stop(). */
export function replayView(source, filter, view, onEvents = () => {}) {
  const player = new Player(draw);
  const controls = replayControls(player);
  const errors = h("div");
  const waiting = loading("Loading events");
  const content = h("div.stack", { hidden: true }, controls.element, view.element);
  const element = h("div.stack", errors, waiting, content);
  const stopping = new AbortController();

  function draw() {
    if (!player.loaded) return;
    [waiting.hidden, content.hidden] = [true, false];
    controls.update();
    view.update(player);
  }

  function receive(events, progress) {
    const laneIsOver = filter.lane && (!player.live || events.some((event) => event.type === "verdict"));
    player.add(events, { ...progress, done: progress.done || laneIsOver });
    fill(errors);
    onEvents(events, progress);
  }

  function onKey(event) {
    const typing = event.target.matches("input:not([type=range]), textarea, select");
    const inFront = element.closest("dialog") === document.querySelector("dialog[open]");
    if (inFront && !typing && !event.ctrlKey && !event.metaKey && !event.altKey) controls.keys[event.key]?.();
  }

  const onLost = () => fill(errors, h("div.callout.warn", { role: "status" }, "Connection lost. Reconnecting…"));
  source.follow(filter, { receive, onLost, signal: stopping.signal }).catch((error) => {
    if (stopping.signal.aborted) return;
    player.add([], { loaded: false, done: true });
    waiting.hidden = true;
    fill(errors, failure(error));
  });
  document.addEventListener("keydown", onKey, { signal: stopping.signal });
  return { element, stop: () => (stopping.abort(), player.stop()) };
}
