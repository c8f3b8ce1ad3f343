// Audits of pasted code are kept out of the history, so the browser that opened one remembers the way back to it.

import { Unreachable, call } from "./http.js";

const PREFIX = `arena pasted ${new URL(document.baseURI).pathname} `;

export function rememberIfPasted({ run_id: runId, kind, challenge }) {
  if (kind !== "audit" || challenge !== "pasted Python") return;
  try {
    localStorage.setItem(PREFIX + runId, "");
  } catch {
    // The browser blocks storage. The run's address still works.
  }
}

async function statusOf(key) {
  try {
    return await call("race_status", { run_id: key.slice(PREFIX.length) });
  } catch (error) {
    if (!(error instanceof Unreachable)) localStorage.removeItem(key); // It has expired or been deleted.
    return null;
  }
}

/** The status of each that still exists, newest first. */
export async function pastedAudits() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  const found = await Promise.all(keys.map(statusOf));
  return found.filter(Boolean).sort((a, b) => b.created_at - a.created_at);
}
