// How each type of event is shown in a lane's terminal.

import { diffSize, diffView } from "../lib/diff.js";
import { fill, h } from "../lib/dom.js";
import { duration, words } from "../lib/format.js";
import { badge, disclosure, excerpt, sentence, toneOf } from "../lib/parts.js";

const STREAM_TAIL = 4000;

const took = (event) => event.duration_ms > 0 && h("span.aside", duration(event.duration_ms / 1000));
const line = (sign, text, ...asides) => h("div.line", h("span.sign", sign), h("span.text", text), asides);
const json = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? {}, null, 1));
const output = (text, lines = 8) => Boolean(text?.trim()) && excerpt(text, { lines, classes: ".output" });
const problem = ({ data }) => Boolean(data.error) && h("div.output.bad", data.error === true ? "failed" : data.error);
const shellLine = (command = "") => excerpt(command, { lines: 4 });

function exit({ timed_out, exit_code }) {
  if (timed_out) return h("span.aside.bad", "timed out");
  return Boolean(exit_code) && h("span.aside.bad", `exit ${exit_code}`);
}

function folded(heading, text) {
  return text?.trim() ? disclosure(heading, () => output(text, 40)) : heading;
}

const ENTRIES = {
  phase: (event) => h("div.rule", event.phase ?? event.message),
  lane_started: ({ data }) => h("div.rule.warn", `restarted, attempt ${data.attempt}`),
  puzzle: ({ data }) => h("div.rule", `round ${data.round}`),
  briefing: (event) => folded(line("»", "briefing"), event.message),
  notice: ({ message, data }) => h(data.level === "warning" ? "div.warn" : "div.dim", line("!", sentence(message))),
  repair: ({ message, data }) => h("div.warn", line("~", `repaired: ${message || words(data.kind)}`)),
  llm_chunk({ message, data }) {
    const text = message.length > STREAM_TAIL ? `…${message.slice(-STREAM_TAIL)}` : message;
    return h("pre.reply.streaming", { "data-channel": data.channel }, text.trimStart());
  },
  llm_end(event) {
    const { reasoning, discarded, replayed, tool_calls: calls = [] } = event.data;
    const names = calls.map((call) => call.name).join(", ");
    const what = discarded ? "reply discarded" : names ? `calls ${names}` : "replied";
    return [
      Boolean(reasoning?.trim()) && excerpt(reasoning.trim(), { lines: 4, classes: ".reply.reasoning" }),
      Boolean(event.message.trim()) && excerpt(event.message.trim(), { lines: 14, classes: ".reply" }),
      h("div.dim", line("◆", what, replayed ? h("span.aside", "replayed") : took(event))),
    ];
  },
  command_start: ({ command, stopped }) =>
    line("$", shellLine(command), stopped ? h("span.aside", "stopped") : h("span.aside.busy", "running")),
  command: (event) => [line("$", shellLine(event.command), exit(event.data), took(event)), output(event.message)],
  file_read: (event) => [folded(line("‹", ["read ", h("b", event.path)]), event.data.result), problem(event)],
  file_write(event) {
    const { diff } = event.data;
    const size = Boolean(diff) && h("span.aside", diffSize(diff));
    return [line("›", ["write ", h("b", event.path)], size), problem(event), Boolean(diff) && diffView(diff, 16)];
  },
  tool(event) {
    const { name, arguments: given, result } = event.data;
    return [folded(line("·", h("b", name)), `${json(given)}\n${json(result ?? "")}`), problem(event)];
  },
  test_result(event) {
    const { stage, passed, total } = event.data;
    const green = total > 0 && passed === total;
    const heading = line(green ? "✓" : "✗", event.message || `${stage} tests: ${passed} of ${total} pass`, took(event));
    return h(green ? "div.good" : stage === "baseline" ? "div.dim" : "div.bad", folded(heading, event.data.output));
  },
  attempt: ({ message, data }) =>
    h(`div.${toneOf(data.outcome)}`, line(data.outcome === "correct" ? "✓" : "✗", message)),
  verdict: ({ data }) =>
    h(`div.verdict.${toneOf(data.verdict)}`, badge(data.verdict), h("span", sentence(data.reason))),
};

export const entryKey = (event) => `${event.seq}:${event.message.length}:${event.stopped}`;

/** Users' own agents emit events too, and a malformed one must not break the terminal. */
export function entryView(event) {
  const entry = h("div.entry", { "data-seq": event.seq });
  try {
    return fill(entry, ENTRIES[event.type](event));
  } catch (error) {
    reportError(error);
    return fill(entry, output(`${event.message}\n${json(event.data)}`));
  }
}
