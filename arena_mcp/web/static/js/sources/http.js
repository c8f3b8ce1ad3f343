// The dashboard's server. The owner's key opens everything; the key in a run's link opens that run alone.

const STORED_AS = `arena key ${new URL(document.baseURI).pathname}`;
const RETRY_MS = 1500;

/** Signing in leaves the key in the fragment, which is never sent anywhere. */
function ownerKey() {
  const given = /^#key=(\w+)$/.exec(location.hash)?.[1];
  if (given) history.replaceState(null, "", location.pathname + location.search);
  try {
    if (given) localStorage.setItem(STORED_AS, given);
    return localStorage.getItem(STORED_AS);
  } catch {
    return given;
  }
}

const OWNER_KEY = ownerKey();

export class Unreachable extends Error {
  message = "Arena is not responding. It stops when idle, so run `arena dashboard` to start it again.";
}

async function request(path, { key = OWNER_KEY, headers, ...options } = {}) {
  const response = await fetch(`api/${path}`, {
    ...options,
    headers: { ...headers, Authorization: `Bearer ${key}` },
  }).catch(() => Promise.reject(new Unreachable()));
  if (response.ok) return response;
  if ([502, 503, 504].includes(response.status)) throw new Unreachable();
  const { error } = await response.json().catch(() => ({}));
  throw new Error(
    error ?? `The server returned status ${response.status}. See \`manager.log\` in Arena's home folder.`,
  );
}

const getJson = async (path, options) => (await request(path, options)).json();

export const call = (tool, args = {}) => getJson(`tools/${tool}`, { method: "POST", body: JSON.stringify(args) });
export const schemas = () => getJson("tools");
export const choices = () => getJson("choices");
export const previewModel = (name) => getJson(`model?${new URLSearchParams({ name })}`);
export const requestOf = (runId) => getJson(`requests/${encodeURIComponent(runId)}`);
export const pastedAudits = () => getJson("pasted");
export const isOwner = async () =>
  Boolean(OWNER_KEY) &&
  request("tools", { method: "HEAD" }).then(
    () => true,
    () => false,
  );
export const runAddress = (runId) => `runs/${encodeURIComponent(runId)}`;
export const challengeAddress = (id) => `challenges/${encodeURIComponent(id)}`;
export const referenceOf = (id) => getJson(`${challengeAddress(id)}/reference`);

/** What a run's link cannot do. */
function ownersPatches(runId) {
  const path = `folders/${encodeURIComponent(runId)}`;
  return {
    folder: async () => (await getJson(path)).folder,
    preview: (lane) => getJson(`${path}/preview/${lane}`),
    apply: (lane) => call("apply_patch", { run_id: runId, lane }),
  };
}

/** `key` is that of a run's link, and is left out for the owner. */
export function httpSource(runId, key) {
  const base = runAddress(runId);
  const patch = (lane) => request(`${base}/patches/${lane}`, { key });
  return {
    status: () => getJson(`${base}/status`, { key }),
    report: () => getJson(`${base}/report`, { key }),
    download: (format) => request(`${base}/download/${format}`, { key }).then(save),
    patches: {
      text: async (lane) => (await patch(lane)).text(),
      download: (lane) => patch(lane).then(save),
      ...(key ? {} : ownersPatches(runId)),
    },
    async follow({ lane = "", types = ["all"] }, { receive, onLost, signal }) {
      const path = `${base}/events?${new URLSearchParams({ lane, types })}`;
      let cursor = "0";
      while (!signal.aborted) {
        const hidden = await whileVisible();
        try {
          const options = { key, headers: { "Last-Event-ID": cursor }, signal: AbortSignal.any([signal, hidden]) };
          for await (const { event, id, data } of messages(await request(path, options))) {
            cursor = id;
            receive(JSON.parse(data), { loaded: event !== "backlog", done: event === "end" });
            if (event === "end") return;
          }
        } catch (error) {
          if (!(error instanceof Unreachable)) throw error;
        }
        if (hidden.aborted || signal.aborted) continue;
        onLost();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    },
  };
}

/** Browsers allow six connections per host, so a hidden tab closes its own. The signal aborts when the tab hides. */
async function whileVisible() {
  const change = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  if (document.hidden) await change();
  const hiding = new AbortController();
  change().then(() => hiding.abort());
  return hiding.signal;
}

/** Server-sent events. EventSource cannot send a header, and would need the key in its address. */
async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const blocks = (unread + value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const message = Object.fromEntries(block.split("\n").map((line) => line.split(/: ?(.*)/s)));
      if (message.data) yield message;
    }
  }
}

async function save(response) {
  const link = document.createElement("a");
  link.download = /filename="(.+)"/.exec(response.headers.get("Content-Disposition"))[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
