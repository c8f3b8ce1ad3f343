import { findChallenge, repairChallenges } from "../forms/challenges.js";
import { h, setText } from "../lib/dom.js";
import { hasEnded } from "../run/fold.js";
import { runPage } from "../run/page.js";
import { call, challengeAddress, httpSource, requestOf } from "../sources/http.js";

const FOR_ALL = { report: "Report (HTML)", markdown: "Report (Markdown)", html: "Replay (one HTML file)" };
const FOR_LANES = { csv: "Results (CSV)", jsonl: "Results (JSON Lines)" };
const FOR_PATCHES = { atif: "Trajectories (ATIF)", predictions: "Predictions (SWE-bench)" };
const DOWNLOADS = {
  race: { ...FOR_LANES, ...FOR_PATCHES },
  tournament: { ...FOR_LANES, ...FOR_PATCHES },
  arcade: FOR_LANES,
};

const FORMS = { race: "./", audit: "audit", arcade: "arcade", tournament: "tournament", import: "challenges" };

function menu(name, items) {
  const element = h("details.menu", h("summary", name), h("div", items));
  element.addEventListener("keydown", (event) => event.key === "Escape" && element.removeAttribute("open"));
  addEventListener("click", (event) => event.target === element.firstChild || element.removeAttribute("open"));
  return element;
}

/** It appears only if the challenge is in the catalog. A race can also be on a folder or a git URL. */
function challengeLink(id) {
  const link = h("a.button", { href: challengeAddress(id), hidden: true }, "View challenge");
  repairChallenges().then(
    (challenges) => (link.hidden = !findChallenge(challenges, id)),
    () => {},
  );
  return link;
}

export function page({ isOwner, id: runId }) {
  const source = httpSource(runId, isOwner ? undefined : new URLSearchParams(location.search).get("key"));

  async function remove() {
    if (!confirm("Delete this run, with its events and patches? This cannot be undone.")) return;
    await call("delete_run", { run_id: runId });
    location.assign("history");
  }

  async function editAndRunAgain() {
    const { kind, arguments: given } = await requestOf(runId);
    const query = new URLSearchParams({ from: runId, ...(given.extend && { extend: given.extend }) });
    location.assign(`${FORMS[kind]}?${query}`);
  }

  function actions({ kind, state, challenge, dashboard_url: link }, action) {
    const copy = (button) => navigator.clipboard.writeText(link).then(() => setText(button, "Copied"));
    const download = ([format, text]) => action({ text, act: () => source.download(format) });
    const ending = hasEnded(state)
      ? { text: "Delete", act: remove }
      : { text: "Cancel", act: () => call("cancel_race", { run_id: runId }) };
    const extend = async () => location.assign(`tournament?${new URLSearchParams({ extend: runId })}`);
    return [
      isOwner && challenge && ["race", "audit"].includes(kind) && challengeLink(challenge),
      isOwner && action({ text: "Edit and run again", act: editAndRunAgain }),
      isOwner && kind === "tournament" && hasEnded(state) && action({ text: "Extend", act: extend }),
      link && navigator.clipboard && action({ text: "Copy link", act: copy }),
      menu("Download", Object.entries({ ...FOR_ALL, ...DOWNLOADS[kind] }).map(download)),
      isOwner && action({ ...ending, classes: ".danger" }),
    ];
  }
  return runPage(isOwner ? { ...source, challengeAddress } : source, actions);
}
