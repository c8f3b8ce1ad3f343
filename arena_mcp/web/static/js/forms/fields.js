// The fields of a form for one tool. Help, defaults and bounds come from the tool's own schema.
// A part of a form is { element, read(), write(values) }. read() returns its arguments, and write() shows them again.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { sentence } from "../lib/parts.js";
import { LABELS } from "../lib/wording.js";

let lastId = 0;
export const newId = () => `field-${++lastId}`;

export function tooltip(name, text, id = newId()) {
  const onkeydown = (event) => event.key === "Escape" && event.target.blur();
  return h(
    "span.help",
    h("button", { type: "button", "aria-label": `About ${name}`, "aria-describedby": id, onkeydown }, "?"),
    h("span", { id, role: "tooltip" }, sentence(text)),
  );
}

export function labelled(label, help, control, ...below) {
  const helpId = newId();
  control.id = newId();
  if (help) control.setAttribute("aria-describedby", helpId);
  const caption = [h("label", { for: control.id }, label), help && tooltip(label, help, helpId)];
  if (control.type === "checkbox") return h("div.field.check", control, caption);
  return h("div.field", h("div.caption", caption), control, below);
}

/** An earlier run may have used a value that is no longer offered. It is shown, not silently replaced. */
export function choose(select, value) {
  if (![...select.options].some((option) => option.value === value)) select.append(h("option", { value }, value));
  select.value = value;
}

/** Tells the form about a change that was not typed. */
export const announceEdit = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

function control(property, { lines, placeholder, required }) {
  const { type, enum: choices, minimum, exclusiveMinimum, maximum, maxLength } = property.anyOf?.[0] ?? property;
  const shared = { required, placeholder: placeholder ?? property.default, spellcheck: "false", maxlength: maxLength };
  if (type === "boolean") return h("input", { type: "checkbox", checked: property.default });
  if (choices)
    return h(
      "select",
      !required && !property.default && h("option", { value: "" }, "default"),
      choices.map((each) => h("option", { value: each, selected: each === property.default }, words(each))),
    );
  if (lines) return h("textarea", { ...shared, rows: lines });
  if (type !== "integer" && type !== "number") return h("input", { ...shared, autocapitalize: "off" });
  const bounds = { min: minimum ?? exclusiveMinimum, max: maximum, step: type === "integer" ? 1 : "any" };
  return h("input", { ...shared, type: "number", ...bounds, placeholder: shared.placeholder ?? "none" });
}

function field(name, property, { label = LABELS[name], help = property.description, ...options }) {
  const input = control(property, options);
  Object.assign(input.dataset, { argument: name, label });
  // A browser changes the line endings in a text area, which would break a patch that nobody edited.
  let written = {};

  function value() {
    if (input.type === "checkbox") return input.checked;
    if (!options.lines) return input.value.trim();
    return input.value === written.shown ? written.given : input.value;
  }

  /** A browser accepts spaces for a required field. */
  function refuseSpaces() {
    const isBlank = input.required && input.value && !input.value.trim();
    input.setCustomValidity(isBlank ? `Fill in “${label}”. It holds only spaces.` : "");
  }

  function write({ [name]: given }) {
    if (given === undefined) return;
    if (input.type === "checkbox") input.checked = given;
    else input.value = Array.isArray(given) ? given.join(", ") : given;
    written = { given, shown: input.value };
    refuseSpaces();
  }
  input.addEventListener("input", refuseSpaces);
  return { element: labelled(label, help, input), input, read: () => ({ [name]: value() }), write };
}

/** Gives `field(name, options)` for the arguments of one tool. */
export function fieldsOf({ properties, required = [] }) {
  return (name, options) => field(name, properties[name], { required: required.includes(name), ...options });
}

/** A part that only shows something. */
export const shown = (element) => ({ element, read: () => ({}), write() {} });

export function together(element, ...parts) {
  element.append(...parts.map((part) => part.element));
  return {
    element,
    read: () => Object.assign({}, ...parts.map((part) => part.read())),
    write: (values) => parts.forEach((part) => part.write(values)),
  };
}

export const row = (...parts) => together(h("div.fields"), ...parts);
export const stack = (...parts) => together(h("div.stack"), ...parts);

/** It starts closed, unless it is given a value that is not the default. */
export function section(title, content) {
  const element = h("details.section", h("summary", title), content.element);
  const defaults = JSON.stringify(content.read());
  // A browser cannot point at a bad value inside a closed section.
  element.addEventListener("invalid", () => (element.open = true), true);
  function write(values) {
    content.write(values);
    element.open = JSON.stringify(content.read()) !== defaults;
  }
  return { element, read: content.read, write };
}

/** Radio buttons that each show their own part. `choices` maps a label to a part, and `pick(values)` gives a label. */
export function either(label, choices, pick) {
  const [name, labels] = [newId(), Object.keys(choices)];
  const panes = labels.map((text) => h("fieldset.pane", choices[text].element));
  const radios = labels.map((text) => h("input", { type: "radio", name, onchange: () => show(text) }));
  let chosen;

  function show(text) {
    chosen = text;
    radios[labels.indexOf(text)].checked = true;
    panes.forEach((pane, index) => (pane.hidden = pane.disabled = labels[index] !== text));
  }

  /** `tabs` is no tool's argument. It lets a form that is kept keep its hidden tabs too. */
  function read() {
    const all = Object.fromEntries(labels.map((text) => [text, choices[text].read()]));
    return { ...all[chosen], tabs: { chosen, all } };
  }

  function write({ tabs, ...values }) {
    show(tabs?.chosen ?? pick(values));
    for (const [text, own] of Object.entries(tabs?.all ?? { [chosen]: values })) choices[text].write(own);
  }
  show(labels[0]);
  const tabs = labels.map((text, index) => h("label", radios[index], text));
  const element = h("div.stack", h("div.tabs", { role: "radiogroup", "aria-label": label }, tabs), panes);
  return { element, read, write };
}

export const commands = (field) => [
  field("ref"),
  field("workdir"),
  ...["test_command", "setup_command", "build_command"].map((name) => field(name, { placeholder: "detected" })),
];

const LIMITS = [
  "max_iterations",
  "max_model_calls",
  "max_tokens",
  "temperature",
  "effort",
  "timeout_seconds",
  "command_timeout_seconds",
  "request_timeout_seconds",
  "max_cost_usd",
  "max_total_cost_usd",
  "strict",
];

/** The same as `EMBEDDED_LIMITS` in runs/entrants.py. */
const EMBEDDED_LIMITS = "If the embedded model is the only one, the defaults are 60 model calls and 900 s per lane. ";

/** `note` says where else a default differs from the one that its field shows. */
export const limits = (field, note) =>
  section(
    "Limits and strict mode",
    stack(row(...LIMITS.map((name) => field(name))), shown(h("small", EMBEDDED_LIMITS, note))),
  );
