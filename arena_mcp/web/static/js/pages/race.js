import { challengePicker, isPlainChoice, repairChallenges } from "../forms/challenges.js";
import { entrantPicker, modelsOf } from "../forms/entrants.js";
import { commands, either, fieldsOf, limits, row, section, shown, stack } from "../forms/fields.js";
import { modelNotice } from "../forms/models.js";
import { docsLinks, problems } from "../forms/setup.js";
import { formPanel } from "../forms/start.js";
import { h } from "../lib/dom.js";
import { awaited, empty, panel } from "../lib/parts.js";
import { standingsTable } from "../lib/standings.js";
import { call } from "../sources/http.js";
import { intro, recentRuns } from "./shared.js";

const ABOUT_TESTS =
  "Entrants never see this file, and it is not written to your folder. If no test checks the task, a patch that " +
  "breaks nothing is unverified, and you choose between the patches.";

function repositoryFields(field) {
  return stack(
    field("challenge", { required: true, placeholder: "/path/to/repository" }),
    field("instructions", {
      lines: 3,
      placeholder: "Describe a fix or a feature. Leave it empty to have the failing tests fixed.",
      help: "What the entrants should do. With a task, the race also runs if the tests pass or there are none.",
    }),
    section(
      "Hidden acceptance tests (optional)",
      stack(
        shown(h("p.dim.fine", ABOUT_TESTS)),
        field("tests", { lines: 6, placeholder: "def test_discount():\n    ...", help: "The text of one test file." }),
        field("tests_path", { placeholder: "beside the other tests", help: "Where the judge puts the file." }),
      ),
    ),
    section("Branch and commands", row(...commands(field))),
  );
}

function form(schema, offered, challenges) {
  const field = fieldsOf(schema);
  const repository = repositoryFields(field);
  const ownArguments = Object.keys(repository.read()).filter((name) => name !== "challenge");
  const pick = (values) => (isPlainChoice(challenges, values, ownArguments) ? "From the catalog" : "Your repository");
  const verifyHelp = "Also run generated tests on each patch. The model of the first entrant that has one writes them.";

  function models({ agents, verify }) {
    const named = modelsOf(agents, offered.agents);
    return verify && !named.length ? [""] : named;
  }
  const tabs = { "From the catalog": challengePicker("Challenge", challenges), "Your repository": repository };
  const parts = [
    problems(),
    either("What to race on", tabs, pick),
    entrantPicker(schema, offered),
    limits(field),
    section(
      "Snapshot, verifier and label",
      row(field("fresh_snapshot"), field("verify", { help: verifyHelp }), field("label")),
    ),
    modelNotice(models),
  ];
  return { verb: "Start race", parts };
}

function leaders({ standings }) {
  if (!standings.length) return empty("No standings yet", "Standings appear once a lane has been judged.");
  return standingsTable(standings.slice(0, 5), { brief: true });
}

export const page = () => [
  intro(
    "Race coding agents",
    "Agents work on the same bug or task with the same tools, in isolated forks. A judge then tests each patch.",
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
