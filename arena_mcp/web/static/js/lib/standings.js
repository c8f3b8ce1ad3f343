// Standings as a table with intervals, and as solve rate against cost.

import { h, svg } from "./dom.js";
import { compact, duration, money, percent, whole } from "./format.js";
import { badge, table, tinted } from "./parts.js";

/** `agent@model`, with the model in smaller text. */
export function entrantName(entrant, index) {
  const [agent, model] = entrant.split(/@(.*)/s);
  const colour = index === undefined ? {} : tinted(index);
  return h(
    index === undefined ? "span.entrant" : "span.entrant.keyed",
    colour,
    h("b", agent),
    model && h("small", model),
  );
}

function interval({ rate, low, high }, index) {
  if (rate === null) return h("span.dim", "not scored");
  const place = { "--low": `${low * 100}%`, "--high": `${high * 100}%`, "--rate": `${rate * 100}%` };
  return h(
    "div.rate",
    tinted(index),
    h("b", percent(rate)),
    h("span.interval", { style: place, "aria-hidden": "true" }),
    h("small", `${Math.round(low * 100)}–${percent(high)}`),
  );
}

/** Controls, and entrants without a scored lane, get no place. */
export const isRanked = (row) => !row.control && row.rate !== null;

function unrankedHeading(rows, width) {
  const reasons = [
    rows.some((row) => row.control && row.entrant !== "guest") && "controls, which only check the challenges",
    rows.some((row) => row.control && row.entrant === "guest") && "the guest, whose cost is unknown",
    rows.some((row) => !row.control) && "entrants with no scored lane",
  ];
  const text = `Not ranked: ${reasons.filter(Boolean).join(", and ")}`;
  return h("tr.unranked", h("th", { colspan: width, scope: "colgroup" }, text));
}

/** `colourOf(entrant)` keeps an entrant's colour while its rank changes. */
export function standingsTable(standings, { brief = false, colourOf, recommended } = {}) {
  const [ranked, unranked] = [standings.filter(isRanked), standings.filter((row) => !isRanked(row))];
  const colour = (row) => colourOf?.(row.entrant) ?? standings.indexOf(row);
  const ks = Object.keys(standings[0]?.pass_at_k ?? {}).filter((k) => Number(k) !== 1);
  const ifAny = (field, column) => (standings.some((row) => row[field]) ? [column] : []);
  const mark = badge("recommended", "good");
  const rating = (row) => [whole(row.rating), h("small", `${whole(row.rating_low)} to ${whole(row.rating_high)}`)];
  const passing = (k) => (row) => [percent(row.pass_at_k[k]), h("small", `all ${k}: ${percent(row.pass_all_k?.[k])}`)];
  const columns = [
    ["#", (row, index) => isRanked(row) && index + 1, ".dim"],
    ["Entrant", (row) => [entrantName(row.entrant, colour(row)), row.entrant === recommended && mark]],
    ["Solve rate, 95% interval", (row) => interval(row, colour(row))],
    ["Solved", (row) => `${whole(row.solved)}/${whole(row.scored)}`, ".number"],
  ];
  const more = [
    ...ifAny("unscored", ["Unscored", (row) => whole(row.unscored), ".number"]),
    ...ifAny("unverified", ["Unverified", (row) => whole(row.unverified), ".number"]),
    ["Rating", (row) => (isRanked(row) ? rating(row) : "–"), ".number"],
    ...ks.map((k) => [`pass@${k}`, passing(k), ".number"]),
    ["Tokens per solve", (row) => compact(row.tokens_per_solve), ".number"],
    ...ifAny("cost_per_solve", ["Cost per solve", (row) => money(row.cost_per_solve), ".number"]),
    ["Time per solve", (row) => duration(row.seconds_per_solve), ".number"],
  ];
  const shown = brief ? columns : [...columns, ...more];
  const element = table("Standings", shown, [...ranked, ...unranked]);
  element.querySelector("tbody").rows[ranked.length]?.before(unrankedHeading(unranked, shown.length));
  return element;
}

const PLOT = { width: 480, height: 250, left: 46, right: 32, top: 14, bottom: 42 };

/** The next round number up, in four even steps. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 4));
  return [1, 2, 4, 6, 8, 10, 12].map((step) => step * unit).find((top) => top >= (value || 4) * 1.05);
}

/** Plots cost if every model has a known price. Otherwise it plots tokens, since an unpriced model is not free. */
export function costChart(standings, colourOf) {
  const scored = standings.filter(isRanked);
  const priced =
    scored.some((row) => row.cost_per_lane) &&
    scored.every((row) => row.cost_per_lane !== null || !row.tokens_per_lane);
  const [field, format, name] = priced
    ? ["cost_per_lane", money, "cost per lane"]
    : ["tokens_per_lane", compact, "tokens per lane"];
  const most = ceiling(Math.max(0, ...scored.map((row) => row[field] ?? 0)));
  const x = (value) => PLOT.left + 12 + ((value ?? 0) / most) * (PLOT.width - PLOT.left - PLOT.right - 12);
  const y = (rate) => PLOT.top + (1 - rate) * (PLOT.height - PLOT.top - PLOT.bottom);
  const colour = (row) => colourOf?.(row.entrant) ?? standings.indexOf(row);
  const describe = (row) =>
    `${row.entrant}: ${percent(row.rate)} at ${format(row[field] ?? 0)} ${name.replace("cost ", "")}`;

  const gridline = (share) => [
    svg("line.grid", { x1: PLOT.left, x2: PLOT.width - PLOT.right, y1: y(share), y2: y(share) }),
    svg("text", { x: PLOT.left - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    svg("text", { x: x(share * most), y: y(0) + 20, "text-anchor": "middle" }, format(share * most)),
  ];
  function point(row) {
    const [across, rank] = [x(row[field]), scored.indexOf(row)];
    return svg(
      "g.point",
      tinted(colour(row)),
      svg("title", describe(row)),
      svg("path", { d: `M${across} ${y(row.low)}V${y(row.high)}m-4 0h8M${across - 4} ${y(row.low)}h8` }),
      svg("circle", { cx: across, cy: y(row.rate), r: 8 }),
      svg("text", { x: across, y: y(row.rate) + 3.5, "text-anchor": "middle" }, rank + 1),
    );
  }
  const key = (row) => h("span", tinted(colour(row)), h("b.rank", scored.indexOf(row) + 1), row.entrant);
  const chart = svg(
    "svg.chart",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": scored.map(describe).join("; ") },
    [0, 0.25, 0.5, 0.75, 1].map(gridline),
    svg(
      "text",
      { x: x(most / 2), y: PLOT.height - 4, "text-anchor": "middle" },
      priced ? name : `${name} (no prices to compare)`,
    ),
    scored.toReversed().map(point),
  );
  return h("div.padded", chart, h("p.legend", scored.map(key)));
}
