// The pieces that every view is made of.

import { fill, h } from "./dom.js";
import { count, words } from "./format.js";
import { inPageWords } from "./wording.js";

const TONES = {
  good: ["solved", "correct", "passed", "no_defect_found", "ready", "matched"],
  bad: ["failed", "timed_out", "wrong", "error", "defect_found", "missing", "unreachable", "failing"],
  warn: [
    "suspect",
    "unreadable",
    "inconclusive",
    "waiting",
    "invalid",
    "unvalidated",
    "unverified",
    "not_isolated",
    "flaky",
    "changed_source",
  ],
  busy: ["queued", "preparing", "running"],
};
const LANE_COLOURS = 8;

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";
export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, words(word));

/** The attributes that give an element and its children the colour of a lane or entrant, counted from 0. */
export const tinted = (index) => ({ style: { "--lane": `var(--lane-${index % LANE_COLOURS})` } });

export function panel(title, content, ...extras) {
  return h("section.panel", { "aria-label": title }, h("header", h("h2", title), extras), content);
}

export const empty = (title, ...advice) => h("div.empty", h("h3", title), h("p", advice));
export const loading = (what) => h("div.loading", { role: "status" }, what);
export const button = (text, onclick, classes = "") => h(`button${classes}`, { type: "button", onclick }, text);

/** One of Arena's messages, in the page's words. It quotes commands in backticks. */
export function sentence(text) {
  return inPageWords(String(text))
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? h("code", part) : part));
}

export function failure(error, retry) {
  return h("div.callout.bad", { role: "alert" }, h("p", sentence(error.message)), retry && button("Try again", retry));
}

/** An element that says it is loading, then shows `draw(await load())`, or the error and a way to try again. */
export function awaited(what, load, draw) {
  const element = h("div.awaited");
  async function attempt() {
    fill(element, loading(what));
    try {
      fill(element, draw(await load()));
    } catch (error) {
      fill(element, failure(error, attempt));
    }
  }
  attempt();
  return element;
}

/** Each column is [heading, cell(row, index), classes]. */
export function table(label, columns, rows) {
  const heading = ([text, , classes = ""]) => h(`th${classes}`, { scope: "col" }, text);
  const line = (row, index) =>
    h(
      "tr",
      columns.map(([, cell, classes = ""]) => h(`td${classes}`, cell(row, index))),
    );
  return scroller(label, h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line))));
}

export const scroller = (label, content) =>
  h("div.scroller", { tabindex: 0, role: "group", "aria-label": label }, content);

/** Figures under their names. Each pair is [name, value]. */
export const figures = (pairs) =>
  h(
    "dl.figures",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export function disclosure(summary, draw) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.append(h("div.disclosed", draw())), { once: true });
  return details;
}

const LINE_LIMIT = 2000;
const STEP = 1000;

/** The first lines of a text, and a button for more, so that a huge output costs nothing until it is asked for. */
export function excerpt(text, { lines: shown = 12, classes = "", draw = (lines) => lines.join("\n") } = {}) {
  const lines = text.trimEnd().split("\n");
  const element = h(`div.excerpt${classes}`);
  function show(limit, width) {
    const part = lines.slice(0, lines.length <= limit + 2 ? undefined : limit);
    const left = lines.length - part.length;
    const cut = part.some((line) => line.length > width);
    const more = () => (show(limit + STEP, Infinity), element.focus({ preventScroll: true }));
    fill(
      element,
      h("pre", draw(part.map((line) => (line.length > width ? `${line.slice(0, width)}…` : line)))),
      (left > 0 || cut) && button(left ? `${count(left, "more line")}` : "Show all", more, ".more"),
    );
  }
  element.tabIndex = -1;
  show(shown, LINE_LIMIT);
  return element;
}
