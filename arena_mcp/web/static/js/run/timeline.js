// Every lane on one axis, showing where each spent its time.

import { h, redraw, setText, svg, sync } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { panel, tinted } from "../lib/parts.js";
import { isActive, nameOf } from "./fold.js";

/** Later kinds are painted over earlier ones. */
const KINDS = ["model", "waiting", "tools", "tests"];
const WIDTH = 1000;
const MIN_BAR_WIDTH = 2;
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400];

/** Spans that touch are joined, so a path stays short however many there are. */
function measure(spans, start, length) {
  const byKind = Object.fromEntries(KINDS.map((kind) => [kind, { bars: [], seconds: 0, until: 0 }]));
  for (const { kind, from, to } of spans) {
    const series = byKind[kind];
    // A test run is reported twice, as a command and as a result, and subagents' calls overlap.
    series.seconds += Math.max(to - Math.max(from, series.until), 0);
    series.until = Math.max(to, series.until);
    const left = Math.min(((from - start) / length) * WIDTH, WIDTH - MIN_BAR_WIDTH);
    const right = Math.max(((to - start) / length) * WIDTH, left + MIN_BAR_WIDTH);
    const last = series.bars.at(-1);
    if (last && left <= last[1]) last.splice(0, 2, Math.min(last[0], left), Math.max(last[1], right));
    else series.bars.push([left, right]);
  }
  return byKind;
}

function row(run, lane) {
  const paths = KINDS.map((kind) => svg(`path.${kind}`));
  const totals = KINDS.map((kind) => h(`span.key.${kind}`));
  const element = h(
    "div.timeline-row",
    tinted(lane.lane - 1),
    h("span.name", `${lane.lane} ${nameOf(run, lane)}`),
    h("span.totals", totals),
    svg("svg", { viewBox: `0 0 ${WIDTH} 1`, preserveAspectRatio: "none", "aria-hidden": "true" }, paths),
  );
  function update(spans, start, length) {
    const byKind = measure(spans, start, length);
    KINDS.forEach((kind, index) => {
      const { bars, seconds } = byKind[kind];
      paths[index].setAttribute(
        "d",
        bars.map(([a, b]) => `M${a.toFixed(1)} 0H${b.toFixed(1)}V1H${a.toFixed(1)}z`).join(""),
      );
      setText(totals[index], `${kind} ${duration(seconds)}`);
      totals[index].hidden = seconds < 0.0005;
    });
  }
  return { element, update };
}

function ticks(length) {
  const step = STEPS.find((seconds) => length / seconds <= 5) ?? length;
  return Array.from({ length: Math.floor((length * 0.92) / step) + 1 }, (_, index) => index * step).map((at) =>
    h(
      "span",
      { style: { left: `${(at / length) * 100}%` } },
      duration(at)
        .replace(/\.0s$/, "s")
        .replace(/ 00[sm]$/, ""),
    ),
  );
}

export function timeline() {
  const rows = new Map();
  const [body, axis] = [h("div"), h("div.axis", { "aria-hidden": "true" })];
  const legend = h(
    "span.legend",
    KINDS.map((kind) => h(`span.key.${kind}`, kind)),
  );
  const element = panel("Timeline", h("div.timeline", body, axis), legend);

  function update({ run, now, end, events }) {
    // Setup can take minutes and does not count toward any lane.
    const start = events.find((event) => event.type === "lane_started")?.at ?? end;
    const length = Math.max(end - start, 0.001);
    const lanes = [...run.lanes.values()];
    for (const lane of lanes) {
      if (!rows.has(lane.lane)) rows.set(lane.lane, row(run, lane));
      const open = lane.open && isActive(run, lane) ? [{ ...lane.open, to: now }] : [];
      rows.get(lane.lane).update(lane.spans.concat(open), start, length);
    }
    sync(
      body,
      lanes,
      (lane) => lane.lane,
      (lane) => rows.get(lane.lane).element,
    );
    redraw(axis, length, () => length > 0.001 && ticks(length));
  }
  return { element, update };
}
