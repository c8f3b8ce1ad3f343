import { challengePicker, repairChallenges } from "../forms/challenges.js";
import { commands, either, fieldsOf, limits, row, section, startForm, together } from "../forms/fields.js";
import { docsLinks, entrantPicker, modelPicker, problems } from "../forms/setup.js";
import { h } from "../lib/dom.js";
import { awaited, empty, panel } from "../lib/parts.js";
import { standingsTable } from "../lib/standings.js";
import { call } from "../sources/http.js";
import { formPanel, intro, recentRuns } from "./shared.js";

function form(schema, challenges) {
  const field = fieldsOf(schema);
  const repository = together(
    h("div.stack"),
    field("challenge", "Folder or git URL", { required: true, placeholder: "/path/to/repository" }),
    field("instructions", "What to fix", { lines: 2, placeholder: "Make the failing tests pass" }),
    row(...commands(field)),
  );
  return startForm(
    "start_race",
    "Start race",
    problems(),
    either("What to race on", {
      "From the catalog": challengePicker("Challenge", challenges),
      "Your repository": repository,
    }),
    entrantPicker(schema),
    modelPicker(),
    limits(field),
    section(
      "Snapshot, verifier and label",
      field("fresh_snapshot", "Fresh snapshot"),
      field("verify", "Verify patches"),
      field("label", "Label"),
    ),
  );
}

function leaders({ standings }) {
  if (!standings.length) return empty("No standings yet", "Standings appear once a lane has been judged.");
  return standingsTable(standings.slice(0, 5), { brief: true });
}

export const page = () => [
  intro(
    "Race coding agents",
    "Agents work on the same bug with the same model and tools, in isolated forks. A judge then tests each patch.",
  ),
  h(
    "div.split",
    h("div.stack", formPanel("New race", "start_race", form, repairChallenges), docsLinks()),
    h(
      "div.stack",
      recentRuns("Recent runs", null, "Start a race. The defaults need no API key and no Docker."),
      panel(
        "Leaderboard",
        awaited("Loading", () => call("get_leaderboard"), leaders),
        h("a", { href: "leaderboard" }, "All"),
      ),
    ),
  ),
];
