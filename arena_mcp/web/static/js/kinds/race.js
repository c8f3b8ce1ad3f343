import { fill, h } from "../lib/dom.js";
import { runLog } from "../run/log.js";
import { sideBySide, terminalLane } from "../run/lanes.js";
import { results } from "../run/results.js";
import { group, staticView } from "../run/replay.js";
import { timeline } from "../run/timeline.js";
import { crossTests } from "./cross_tests.js";
import { verification } from "./findings.js";

export const lanesAndTimeline = (...besideTimeline) =>
  group("div.stack", sideBySide(terminalLane), group("div.pair", timeline(), ...besideTimeline));

export function race(source) {
  const element = h("div.stack");
  const view = group("div.stack", lanesAndTimeline(runLog()), staticView(element), results(source));
  return { view, report: { draw: (report) => fill(element, crossTests(report), verification(report)) } };
}
