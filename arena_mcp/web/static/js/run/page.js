// One run of any kind. A source (see sources/) is where its status, report and events come from.

import { arcade } from "../kinds/arcade.js";
import { audit } from "../kinds/audit.js";
import { imports } from "../kinds/imports.js";
import { race } from "../kinds/race.js";
import { tournament } from "../kinds/tournament.js";
import { fill, h, redraw } from "../lib/dom.js";
import { date, duration, whole } from "../lib/format.js";
import { awaited, badge, failure, sentence } from "../lib/parts.js";
import { actionButton } from "./action_button.js";
import { hasEnded } from "./fold.js";
import { replayView } from "./replay.js";

/**
 * Each gives { view, types (the events it needs; default all), report: { element, draw(report, status), live } }.
 * A report may also have a `lead`, which goes above the summary, and `restOf(summary)`: what the lead does not say.
 */
const KINDS = { race, audit, arcade, tournament, import: imports };
const STATUS_EVENTS = new Set(["run_state", "verdict", "progress", "evidence"]);
const [MIN_PAUSE_MS, MAX_PAUSE_MS] = [300, 10_000];

/** `actions(status, action)` gives the buttons. `action({ text, act, classes })` makes one that shows its errors. */
export function runPage(source, actions = () => []) {
  return awaited("Loading the run", source.status, (status) => draw(source, actions, status));
}

function draw(source, actions, status) {
  const kind = KINDS[status.kind](source);
  const top = heading(actions, kind.report ?? {});
  const errors = h("div");
  let final = false;
  const refresh = throttled(async () => {
    try {
      status = await source.status();
      top.show(status);
      if (kind.report && !final && (kind.report.live || hasEnded(status.state))) {
        kind.report.draw(await source.report(), status);
        final = hasEnded(status.state);
        top.show(status);
      }
      fill(errors);
    } catch (error) {
      fill(errors, failure(error, refresh));
    }
  });
  const onEvents = (events, { done }) => (done || events.some((event) => STATUS_EVENTS.has(event.type))) && refresh();
  top.show(status);
  return h(
    "article.run.stack",
    { "data-kind": status.kind },
    top.element,
    errors,
    kind.report?.element,
    replayView(source, { types: kind.types }, kind.view, onEvents).element,
  );
}

/** Runs `work` at once, then pauses in proportion to how long it took. The last call always runs. */
function throttled(work) {
  let [busy, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (busy) return;
    for (busy = true; wanted;) {
      wanted = false;
      const began = performance.now();
      await work();
      const pause = Math.min(Math.max((performance.now() - began) * 8, MIN_PAUSE_MS), MAX_PAUSE_MS);
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    busy = false;
  };
}

function heading(actions, { lead, restOf = (summary) => summary }) {
  const [title, buttons, errors] = [h("div.title"), h("div.actions"), h("div")];
  const progress = h("div.progress");
  const summary = h("p.summary", { role: "status" });
  const action = (description) => actionButton(description, errors);

  function show(status) {
    const { kind, state, challenge, label, isolation } = status;
    document.title = `${challenge ?? kind} · ${state} · Arena`;
    redraw(title, `${state} ${challenge} ${isolation}`, () => [
      h("h1", h("span.dim", `${kind} / `), challenge ?? status.run_id, " ", badge(state)),
      h(
        "p.facts",
        [label, status.run_id, date(status.created_at)].map((fact) => fact && h("span", fact)),
        isolation && h(isolation === "local" ? "span.warn" : "span", `sandbox: ${isolation}`),
      ),
    ]);
    redraw(buttons, hasEnded(state), () => actions(status, action).filter(Boolean));
    summary.dataset.tone = state === "error" ? "bad" : status.winner ? "good" : "plain";
    const text = status.error ?? restOf(status.summary);
    summary.hidden = !text;
    redraw(summary, text, () => sentence(text));
    fill(progress, status.progress && progressBar(status.progress));
  }
  return { element: h("header.stack", h("div.heading", title, buttons), lead, summary, progress, errors), show };
}

function progressBar({ what, done, total, unit, seconds_left: left }) {
  if (total && done >= total) return null;
  const amount = `${whole(done)}${total ? ` of ${whole(total)}` : ""} ${unit ?? ""}`;
  return [
    h("p", h("span", what), h("span.dim", amount, left > 0 && ` · about ${duration(left)} left`)),
    h("progress", { max: total, value: total ? done : null, "aria-label": what }),
  ];
}
