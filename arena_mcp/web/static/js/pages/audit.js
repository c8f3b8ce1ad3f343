import { challengePicker, repairChallenges } from "../forms/challenges.js";
import { commands, either, fieldsOf, limits, row, startForm, together } from "../forms/fields.js";
import { modelPicker, problems } from "../forms/setup.js";
import { fill, h } from "../lib/dom.js";
import { panel } from "../lib/parts.js";
import { pastedAudits } from "../sources/pasted_audits.js";
import { formPanel, intro, recentRuns, runRow } from "./shared.js";

function form(schema, challenges) {
  const field = fieldsOf(schema);
  const stack = (...parts) => together(h("div.stack"), ...parts);
  const behaviour = (required) => field("expected_behavior", "Expected behaviour", { lines: 3, required });
  const pasted = stack(
    field("source", "Python source", { lines: 9, required: true, placeholder: "def shipping_cost(weight):\n    ..." }),
    behaviour(true),
    field("tests", "Existing tests (optional)", { lines: 4, placeholder: "from solution import shipping_cost" }),
    {
      element: h(
        "p.dim.fine",
        "Pasted code is not listed in the history and is deleted after a day. Download the report to keep it.",
      ),
      read: () => ({}),
    },
  );
  const change = stack(
    field("challenge", "Folder or git URL", { required: true, placeholder: "/path/to/repository" }),
    row(...commands(field), field("base", "Compare with", { placeholder: "the default branch" })),
    field("patch", "Or a patch", { lines: 4, placeholder: "diff --git …" }),
    behaviour(false),
  );
  return startForm(
    "start_audit",
    "Start audit",
    problems(),
    either("What to audit", {
      "A scenario": challengePicker("Scenario", challenges, "shipping"),
      "Paste code": pasted,
      "A change": change,
    }),
    row(field("repair", "Repair first"), field("research", "Research")),
    modelPicker(),
    limits(field),
  );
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
