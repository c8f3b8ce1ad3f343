import { challengePicker, isPlainChoice, repairChallenges } from "../forms/challenges.js";
import { modelsOf } from "../forms/entrants.js";
import { choose, commands, either, fieldsOf, labelled, limits, row, section, shown, stack } from "../forms/fields.js";
import { modelNotice, modelPicker } from "../forms/models.js";
import { problems } from "../forms/setup.js";
import { formPanel } from "../forms/start.js";
import { fill, h } from "../lib/dom.js";
import { panel } from "../lib/parts.js";
import { pastedAudits } from "../sources/http.js";
import { intro, recentRuns, runRow } from "./shared.js";

const PRIVATE = "Pasted code is listed only on this page, and is deleted after a day. Download the report to keep it.";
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
    row(...commands(field), field("base", { placeholder: "default branch" })),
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

/** A list, since a typed `agent@model` would send the code to the default provider instead of the chosen one. */
function repairAgent({ default: usual, description }, agents) {
  const usable = agents.filter(({ name, available }) => available && name !== "oracle");
  const select = h(
    "select",
    usable.map(({ name }) => h("option", { value: name }, name)),
  );
  const write = ({ agent = usual }) => choose(select, agent);
  write({});
  return { element: labelled("Repair agent", description, select), read: () => ({ agent: select.value }), write };
}

function form(schema, offered, challenges) {
  const field = fieldsOf(schema);
  const repairer = repairAgent(schema.properties.agent, offered.agents);
  const models = ({ model = "", repair, agent }) => [
    model,
    ...(repair ? modelsOf([agent], offered.agents) : []).filter(Boolean),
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
  const note = h("span.dim", "Kept for a day");
  pastedAudits().then(
    ({ runs }) => fill(element, runs.length > 0 && panel("Pasted code", h("div.run-rows", runs.map(runRow)), note)),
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
