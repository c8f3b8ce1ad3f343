// The replay's controls: play, step, scrubber and speed.

import { h, setText, svg } from "../lib/dom.js";
import { count, stopwatch } from "../lib/format.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 16, 64];
const SLIDER_STEPS = 200;
const SHAPES = {
  play: "M4 2l10 6-10 6z",
  pause: "M3 2h4v12H3zM9 2h4v12H9z",
  back: "M3 3h2v10H3zM13 3v10L6 8z",
  next: "M11 3h2v10h-2zM3 3v10l7-5z",
};

const icon = (name) => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: SHAPES[name] }));
const iconButton = (name, label, onclick) =>
  h("button.icon", { "aria-label": label, title: label, onclick }, icon(name));

export function replayControls(player) {
  const isMoving = () => player.mode === "playing" || (player.mode === "end" && player.live);
  const toggle = () => (isMoving() ? player.pause() : player.play());
  const [shape, label] = [icon("play"), h("span")];
  const play = h("button.play", { onclick: toggle, "aria-keyshortcuts": "k" }, shape, label);
  const scrubber = h("input", { type: "range", min: 0, max: SLIDER_STEPS, "aria-label": "Position", oninput: scrub });
  const speed = h(
    "select",
    { "aria-label": "Speed", onchange: () => (player.speed = Number(speed.value)) },
    SPEEDS.map((value) => h("option", { value, selected: value === 1 }, `${value}×`)),
  );
  const [clock, eventCount] = [h("span.clock"), h("span.event-count")];
  const toEnd = h("button.to-end", { onclick: () => player.toEnd() });

  function scrub() {
    const share = scrubber.value / SLIDER_STEPS;
    if (share === 1) player.toEnd();
    else player.seek(player.start + share * (player.end - player.start));
  }

  function update() {
    const [elapsed, length] = [player.now - player.start, player.end - player.start];
    const share = length > 0 ? elapsed / length : 1;
    shape.firstChild.setAttribute("d", SHAPES[isMoving() ? "pause" : "play"]);
    setText(label, isMoving() ? "Pause" : player.mode === "end" ? "Replay" : "Play");
    scrubber.value = Math.round(share * SLIDER_STEPS);
    scrubber.style.setProperty("--played", `${share * 100}%`);
    scrubber.setAttribute("aria-valuetext", stopwatch(elapsed));
    setText(clock, `${stopwatch(elapsed)} / ${stopwatch(length)}`);
    setText(eventCount, count(player.position, "event"));
    setText(toEnd, player.live ? "Live" : "End");
    toEnd.classList.toggle("live", player.live && player.mode === "end");
  }

  const keys = { k: toggle, j: () => player.step(-1), l: () => player.step(1) };
  const steps = [iconButton("back", "Previous event", keys.j), iconButton("next", "Next event", keys.l)];
  const controls = [play, steps, scrubber, clock, eventCount, speed, toEnd];
  return { element: h("div.replay-controls", { role: "group", "aria-label": "Replay" }, controls), update, keys };
}
