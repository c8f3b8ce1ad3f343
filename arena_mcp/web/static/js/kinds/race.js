import { fill, h } from "../lib/dom.js";
import { raceControl } from "../run/control.js";
import { sideBySide, terminalLane } from "../run/lanes.js";
import { results } from "../run/results.js";
import { group, still } from "../run/stage.js";
import { timeline } from "../run/timeline.js";
import { verification } from "./findings.js";

export const lanesAtWork = (...besideTimeline) =>
  group("div.stack", sideBySide(terminalLane), group("div.pair", timeline(), ...besideTimeline));

export function race() {
  const element = h("div");
  const view = group("div.stack", lanesAtWork(raceControl()), results(), still(element));
  return { view, report: { draw: (report) => fill(element, verification(report)) } };
}
