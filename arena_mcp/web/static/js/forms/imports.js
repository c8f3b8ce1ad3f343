// The form that adds challenges.

import { fill, h, setText } from "../lib/dom.js";
import { commands, either, fieldsOf, row, section, stack } from "./fields.js";
import { modelNotice, modelPicker } from "./models.js";

const MODES = {
  as_is: "Takes the folder as it is: a repository with failing tests, or challenges that you wrote.",
  history: "Makes a challenge of each past bug fix. Entrants see the failing tests.",
  issues: "A model rewrites past fixes and small features as issues. The tests that judge them are hidden.",
  mutate: "Plants new bugs that the repository's tests detect.",
};

/** Shows only the fields that the chosen mode uses. */
function modeAndOptions(field, providers) {
  const mode = field("mode", { help: "How challenges are made from the repository." });
  const [about, options] = [h("small"), h("div.stack")];
  const since = field("since", { placeholder: "YYYY-MM-DD" });
  const seed = field("seed", { placeholder: "random" });
  // Made on first use, because the picker checks the setup, which calls the default model.
  let writer;
  const newWriter = () =>
    stack(
      modelPicker(providers, { help: "It reads each commit and writes the statement." }),
      row(field("max_total_cost_usd"), field("effort")),
    );
  let parts;

  function showMode() {
    const chosen = mode.input.value;
    if (chosen === "issues") writer ??= newWriter();
    parts = { history: [since], issues: [since, writer], mutate: [seed] }[chosen] ?? [];
    setText(about, MODES[chosen]);
    fill(
      options,
      parts.map((part) => part.element),
    );
  }

  function write(values) {
    mode.write(values);
    showMode();
    for (const part of parts) part.write(values);
  }
  mode.element.append(about);
  mode.input.addEventListener("change", showMode);
  showMode();
  const read = () => Object.assign(mode.read(), ...parts.map((part) => part.read()));
  return { element: h("div.stack", mode.element, options), read, write };
}

export function importForm(schema, { providers }) {
  const field = fieldsOf(schema);
  const [ref, ...otherCommands] = commands(field);
  const repository = stack(
    field("source", {
      label: "Folder or git URL",
      placeholder: "/path/to/repository",
      help: "A folder on the machine that Arena runs on, or a URL that git can clone.",
    }),
    ref,
    modeAndOptions(field, providers),
  );
  const file = stack(
    field("source", {
      label: "File",
      placeholder: "/path/to/instances.jsonl",
      help: "SWE-bench instances or an exported collection, as a .jsonl, .json or .parquet file.",
    }),
    field("only", { placeholder: "all", help: "Instance ids, separated by commas." }),
  );
  const pick = ({ source }) => (/\.(jsonl?|parquet)$/i.test(source) ? "An instance file" : "A repository");
  const parts = [
    either("Where they come from", { "A repository": repository, "An instance file": file }, pick),
    row(field("collection"), field("count", { placeholder: "default" })),
    section("Commands and label", row(...otherCommands, field("command_timeout_seconds"), field("label"))),
    modelNotice(({ mode, model = "" }) => (mode === "issues" ? [model] : [])),
  ];
  return { verb: "Add challenges", parts };
}
