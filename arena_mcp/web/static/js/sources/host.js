// The chat client that shows the MCP App: JSON-RPC over postMessage, as MCP Apps defines it.

const PROTOCOL_VERSION = "2026-01-26";
const WAIT_SECONDS = 20;
const LAG_SECONDS = 2;
const MAX_PAGES = 8;
const PAUSE_MS = 200;
const RETRY_MS = 3000;
const MAX_FAILURES = 5;

const pending = new Map();
let lastId = 0;
let closed = false;

const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function ask(method, params) {
  return new Promise((resolve, reject) => {
    pending.set(++lastId, { resolve, reject });
    send({ id: lastId, method, params });
  });
}

/** Performs the handshake and returns the host's capabilities. `listeners` maps a notification's method to its handler. */
export async function connect(listeners) {
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    if (!data.method) settle(data);
    else if (data.id === undefined) listeners[data.method]?.(data.params);
    else answer(data);
  });
  const { hostCapabilities } = await ask("ui/initialize", {
    protocolVersion: PROTOCOL_VERSION,
    appInfo: { name: "arena-board", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline"] },
  });
  send({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
  return hostCapabilities ?? {};
}

function settle({ id, result, error }) {
  if (error) pending.get(id)?.reject(new Error(error.message));
  else pending.get(id)?.resolve(result);
  pending.delete(id);
}

function answer({ id, method }) {
  closed ||= method === "ui/resource-teardown";
  if (["ping", "ui/resource-teardown"].includes(method)) send({ id, result: {} });
  else send({ id, error: { code: -32601, message: `The board has no method ${method}.` } });
}

/** A tool's result as data. Some hosts pass on only its text. */
export function unwrap({ isError, structuredContent, content = [] }) {
  const texts = content.filter((part) => part.type === "text").map((part) => part.text);
  if (isError) throw new Error(texts.join(" "));
  if (structuredContent) return structuredContent;
  const json = texts.find((text) => text.startsWith("{"));
  if (!json) throw new Error("This client did not pass the run to the board. Open the run's `dashboard_url` instead.");
  return JSON.parse(json);
}

export const callTool = async (name, args) => unwrap(await ask("tools/call", { name, arguments: args }));

const identity = (item) => item?.name ?? item?.lane;

/** Joins the pages of a report. Short text is repeated on each; lists and long text continue, even within an item. */
function join(first, next) {
  if (typeof first === "string") return first === next ? first : first + next;
  if (Array.isArray(first)) {
    const wasCut =
      first.length > 0 && next.length > 0 && identity(next[0]) && identity(next[0]) === identity(first.at(-1));
    return wasCut ? [...first.slice(0, -1), join(first.at(-1), next[0]), ...next.slice(1)] : [...first, ...next];
  }
  if (first?.constructor !== Object) return first;
  return Object.fromEntries(Object.keys(first).map((key) => [key, join(first[key], next[key] ?? first[key])]));
}

export function hostSource(runId) {
  const call = (name, args) => callTool(name, { run_id: runId, ...args });
  return {
    status: () => call("race_status"),
    async report() {
      let report = await call("get_report");
      for (let cursor = report.next_cursor; cursor && cursor < MAX_PAGES;) {
        const page = await call("get_report", { cursor });
        [report, cursor] = [join(report, page), page.next_cursor];
      }
      return report;
    },
    async follow({ lane, types }, { receive, onLost, signal }) {
      let [cursor, failures, behind] = [0, 0, true];
      while (!signal.aborted && !closed) {
        try {
          // A tool's answer is small, so past events are read without chunks: each whole reply is an event too.
          const wanted = { types: types ?? (behind ? [] : ["all"]), wait_seconds: behind ? 0 : WAIT_SECONDS };
          const { events, next_cursor, done } = await call("get_events", { cursor, ...(lane && { lane }), ...wanted });
          [cursor, failures] = [next_cursor, 0];
          behind = events.length > 0 && Date.now() / 1000 - events.at(-1).at > LAG_SECONDS;
          receive(events, { loaded: true, done });
          if (done) return;
          if (!behind) await sleep(PAUSE_MS);
        } catch (error) {
          if (++failures === MAX_FAILURES) throw error;
          onLost();
          await sleep(RETRY_MS);
        }
      }
    },
  };
}
