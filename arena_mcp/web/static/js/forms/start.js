// A form that starts a run. It starts only one, and it keeps what was entered.

import { fill, h } from "../lib/dom.js";
import { awaited, failure, panel, sentence } from "../lib/parts.js";
import { inPageWords } from "../lib/wording.js";
import { call, choices, requestOf, runAddress, schemas } from "../sources/http.js";
import { stack } from "./fields.js";

const TYPING_PAUSE_MS = 400;

/**
 * `describe(schema, offered, loaded)` gives { verb, parts, besideStart }. `offered` are the agents and the providers,
 * and `loaded` is what `load` returns. A part may also have:
 * - `update(args)`, which is called at first and after each pause in typing;
 * - `check(args)`, which is called before the run starts, and throws to stop it.
 */
export function formPanel(title, tool, describe, load = () => null) {
  const draw = ([tools, offered, loaded, initial]) =>
    startForm(tool, tools[tool], describe(tools[tool], offered, loaded), initial);
  return panel(
    title,
    awaited("Loading", () => Promise.all([schemas(), choices(), load(), initialValues()]), draw),
  );
}

/** What the form held when the browser left it, or else the request of the run that the address names. */
async function initialValues() {
  if (history.state?.form) return { values: history.state.form };
  const runId = new URLSearchParams(location.search).get("from");
  if (!runId) return {};
  try {
    const link = h("a", { href: runAddress(runId) }, runId);
    const notice = h("div.callout", h("p", "Filled in from ", link, ". Starting makes a new run."));
    return { values: (await requestOf(runId)).arguments, notice };
  } catch (error) {
    return { notice: h("div.callout.warn", { role: "alert" }, h("p", sentence(error.message))) };
  }
}

/** The values that the tool takes. An empty field is left out, so that the tool uses its default. */
export function argumentsFor(schema, values) {
  const isGiven = (value) => (Array.isArray(value) ? value.length > 0 : String(value).trim() !== "");
  const given = Object.entries(values).filter(([name, value]) => name in schema.properties && isGiven(value));
  return Object.fromEntries(given);
}

/** The label of each argument that the form shows at the moment. */
function labelsIn(form) {
  const inputs = [...form.querySelectorAll("[data-argument]:enabled")];
  return Object.fromEntries(inputs.map(({ dataset }) => [dataset.argument, dataset.label]));
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP from another machine. */
const newRequestId = () => `form-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

function startForm(tool, schema, { verb, parts, besideStart }, { values, notice }) {
  const content = stack(...parts);
  const [errors, submit] = [h("div"), h("button.primary", verb)];
  const read = () => argumentsFor(schema, content.read());
  const keep = () => history.replaceState({ form: content.read() }, "");
  const update = () => parts.forEach((part) => part.update?.(read()));
  // Sending the same id again returns the same run, so a retry after a lost answer is not paid for twice.
  let [requestId, isStarting, timer] = [newRequestId(), false, null];

  function allowAnotherRun() {
    if (isStarting) return;
    requestId = newRequestId();
    submit.disabled = false;
  }

  function oninput() {
    allowAnotherRun();
    besideStart?.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(() => (keep(), update()), TYPING_PAUSE_MS);
  }

  /** After a start the button stays disabled, because the form is still there while the run's page loads. */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = isStarting = true;
    fill(errors);
    try {
      const args = read();
      keep();
      for (const part of parts) await part.check?.(args);
      location.assign(runAddress((await call(tool, { ...args, request_id: requestId })).run_id));
    } catch (error) {
      fill(errors, failure({ message: inPageWords(error.message, labelsIn(content.element)) }));
      submit.disabled = false;
    }
    isStarting = false;
  }

  addEventListener("pageshow", ({ persisted }) => persisted && allowAnotherRun());
  if (values) content.write(values);
  update();
  const attributes = { onsubmit, oninput, onchange: keep, autocomplete: "off" };
  return h("form.padded.stack", attributes, notice, content.element, errors, h("div.start", submit, besideStart));
}
