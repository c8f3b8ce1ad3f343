import { challengePicker, isPlainChoice, repairChallenges } from "../forms/challenges.js";
import { modelsOf } from "../forms/entrants.js";
import { commands, either, fieldsOf, limits, row, section, shown, stack } from "../forms/fields.js";
import { modelNotice, modelPicker } from "../forms/models.js";
import { problems } from "../forms/setup.js";
import { formPanel } from "../forms/start.js";
import { fill, h } from "../lib/dom.js";
import { panel } from "../lib/parts.js";
import { pastedAudits } from "../sources/pasted_audits.js";
import { intro, recentRuns, runRow } from "./shared.js";

const PRIVATE = "Pasted code is not listed in the history and is deleted after a day. Download the report to keep it.";
const NO_SERVER = "No model server answers. An audit uses the embedded model only if you choose it as the provider.";

function subject(field, challenges) {
  const behaviour = (required) => field("expected_behavior", { lines: 3, required });
  const pasted = stack(
    field("source", { lines: 9, required: true, placeholder: "def shipping_cost(weight):\n    ..." }),
    behaviour(true),
    field("tests", { label: "Existing tests (optional)", lines: 4, placeholder: "from solution import shipping_cost" }),
    shown(h("p.dim.fine", PRIVATE)),
  );
  const change = stack(
    field("challenge", { required: true, placeholder: "/path/to/repository" }),
    row(...commands(field), field("base", { placeholder: "the default branch" })),
    field("patch", { lines: 4, placeholder: "diff --git …" }),
    behaviour(false),
  );
  const ownArguments = Object.keys(change.read()).filter((name) => name !== "challenge");

  function pick(values) {
    if (values.source) return "Paste code";
    return isPlainChoice(challenges, values, ownArguments) ? "A scenario" : "A change";
  }
  const scenario = challengePicker("Scenario", challenges, "shipping");
  return either("What to audit", { "A scenario": scenario, "Paste code": pasted, "A change": change }, pick);
}

function form(schema, offered, challenges) {
  const field = fieldsOf(schema);
  const repairer = field("agent", { label: "Repair agent" });
  const models = ({ model = "", repair, agent }) => [
    model,
    ...(repair && agent ? modelsOf([agent], offered.agents) : []).filter(Boolean),
  ];
  const parts = [
    problems(),
    subject(field, challenges),
    row(field("repair"), field("research")),
    modelPicker(offered.providers, {
      help: "It writes the tests, and makes the repair if you ask for one.",
      takesLastResort: false,
    }),
    limits(field),
    section("Agent, snapshot and label", row(repairer, field("label"), field("fresh_snapshot"))),
    modelNotice(models, { withoutServer: NO_SERVER }),
  ];
  return { verb: "Start audit", parts };
}

function pastedCode() {
  const element = h("div");
  const note = h("span.dim", "Listed only in this browser, for a day");
  pastedAudits().then(
    (runs) => fill(element, runs.length > 0 && panel("Pasted code", h("div.run-rows", runs.map(runRow)), note)),
    () => {},
  );
  return element;
}

export const page = () => [
  intro(
    "Audit a fix",
    "Passing tests do not prove that a fix is right. A separate verifier writes and runs new tests.",
  ),
  h(
    "div.split",
    formPanel("New audit", "start_audit", form, repairChallenges),
    h(
      "div.stack",
      pastedCode(),
      recentRuns("Recent audits", "audit", "Pick a scenario, or paste a Python file and say what it should do."),
    ),
  ),
];
