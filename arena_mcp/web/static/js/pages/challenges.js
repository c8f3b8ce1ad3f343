import { BUNDLED, byCollection, repairChallenges } from "../forms/challenges.js";
import { importForm } from "../forms/imports.js";
import { formPanel } from "../forms/start.js";
import { fill, h } from "../lib/dom.js";
import { awaited, button, failure, panel, table } from "../lib/parts.js";
import { call, challengeAddress } from "../sources/http.js";
import { intro, recentRuns } from "./shared.js";

const COLUMNS = [
  ["Id", ({ id }) => h("a", { href: challengeAddress(id) }, id)],
  [
    "Title",
    ({ title, language, missing }) => [title, h("span.dim", ` · ${language}`), missing && h("small.warn", missing)],
    ".prose",
  ],
];

function collection([name, challenges]) {
  const errors = h("div");
  function remove() {
    if (!confirm(`Delete the collection "${name}"? Runs that used it stay in the history.`)) return;
    call("delete_collection", { collection: name }).then(
      () => location.reload(),
      (error) => fill(errors, failure(error)),
    );
  }
  return panel(
    name,
    [errors, table(name, COLUMNS, challenges)],
    h("a", { href: `tournament?${new URLSearchParams({ collection: name })}` }, "Run a tournament"),
    name !== BUNDLED && button("Delete", remove, ".danger.small"),
  );
}

export const page = () => [
  intro(
    "Challenges",
    "Make challenges from your repository or from a file of instances. Open one to read, edit or race it.",
  ),
  h(
    "div.split",
    h(
      "div.stack",
      formPanel("Add challenges", "add_challenges", importForm),
      recentRuns("Recent imports", "import", "Each import lists what it kept, and why it rejected the rest."),
    ),
    awaited("Loading", repairChallenges, (all) => h("div.stack", [...byCollection(all)].toReversed().map(collection))),
  ),
];
