import { h } from "../lib/dom.js";
import { awaited, button, empty, panel } from "../lib/parts.js";
import { call } from "../sources/http.js";
import { filters } from "./filters.js";
import { intro, runRow } from "./shared.js";

const KINDS = {
  "": "all",
  race: "races",
  audit: "audits",
  arcade: "arcade",
  tournament: "tournaments",
  import: "imports",
};

function runsFrom(cursor, chosen) {
  function draw({ runs, next_cursor }) {
    if (!runs.length && Object.keys(chosen).length)
      return empty("No run matches", h("a", { href: "history" }, "Clear the filters"));
    if (!runs.length)
      return empty("No runs yet", h("a", { href: "./" }, "Start a race"), " and it will be listed here.");
    const older = button("Older runs", () => older.replaceWith(runsFrom(next_cursor, chosen)), ".more");
    return h("div.run-rows", runs.map(runRow), Boolean(next_cursor) && older);
  }
  return awaited("Loading", () => call("list_races", { ...chosen, cursor, limit: 50 }), draw);
}

export function page() {
  const { element, chosen } = filters(KINDS, { challenge: "Challenge or collection", label: "Label" });
  return [
    intro("History", [
      "Every run, newest first. Open one to replay it. Audits of pasted code are on the ",
      h("a", { href: "audit" }, "Audit page"),
      ".",
    ]),
    element,
    panel("Runs", runsFrom(0, chosen)),
  ];
}
