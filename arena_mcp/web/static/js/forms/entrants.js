// One row per entrant. A row holds everything about its entrant, so what is shown is what runs.

import { fill, h, setText } from "../lib/dom.js";
import { button, sentence, tinted } from "../lib/parts.js";
import { LABELS } from "../lib/wording.js";
import { announceEdit, choose, labelled } from "./fields.js";
import { modelPicker } from "./models.js";
import { whenChecked } from "./setup.js";

const SWITCH = { true: "on", false: "off" };
const OPTIONS = {
  effort: ["Effort", { none: "none", low: "low", medium: "medium", high: "high", max: "max" }],
  agents_md: ["AGENTS.md", { repo: "the repository's", none: "none" }],
  planning: ["Planning", SWITCH],
  subagents: ["Subagents", SWITCH],
};

/** Splits `agent+option=value@model`. A name in config.toml may itself contain a plus sign. */
function parse(entrant, agents) {
  const [, written, model = ""] = /^([^@]*)(?:@(.*))?$/s.exec(entrant);
  const configured = written.trim().toLowerCase();
  const isName = agents.some(({ name }) => name === configured);
  const [agent, ...given] = isName ? [configured] : configured.split(/\s*\+\s*(?=\w)/);
  const options = given
    .map((option) => option.split(/\s*=\s*/))
    .map(([name, value]) => [name.replace("-", "_"), value]);
  return { agent, options: Object.fromEntries(options), model: model.trim() };
}

const usesModel = (name, agents) => agents.find((each) => each.name === name)?.uses_model ?? true;

/** The model of each entrant that uses one. The empty name is the default model. */
export const modelsOf = (entrants = [], agents) =>
  entrants
    .map((entrant) => parse(entrant, agents))
    .filter(({ agent }) => usesModel(agent, agents))
    .map(({ model }) => model);

/** The options of one entrant. Those that are set stay in view when it is closed. */
function optionsPicker() {
  const [summary, fields] = [h("summary"), h("div.fields")];
  const element = h("details.entrant-options", { onchange: summarise }, summary, fields);
  let selects = [];
  const read = () => selects.filter(([, select]) => select.value).map(([name, select]) => [name, select.value]);

  function summarise() {
    const set = read().map(([name, value]) => `${OPTIONS[name][0]} ${SWITCH[value] ?? value}`);
    fill(summary, "Options", set.length > 0 && [": ", h("b", set.join(", "))]);
  }

  function optionSelect([name, usual], value = "") {
    const texts = OPTIONS[name][1];
    const select = h(
      "select",
      h("option", { value: "" }, usual === null ? "default" : `default (${SWITCH[usual] ?? usual})`),
      Object.entries(texts).map(([choice, text]) => h("option", { value: choice }, text)),
    );
    choose(select, value);
    return [name, select];
  }

  /** `offered` maps each option that the agent takes to its default. */
  function show(offered, values) {
    selects = Object.entries(offered).map((option) => optionSelect(option, values[option[0]]));
    fill(
      fields,
      selects.map(([name, select]) => labelled(OPTIONS[name][0], null, select)),
    );
    element.hidden = !selects.length;
    summarise();
  }
  return { element, read, show };
}

function entrantRow({ agents, providers }, entrant, fallback) {
  const choices = new Map(agents.map(({ name }) => [name, h("option", { value: name }, name)]));
  const select = h("select", { onchange: () => showAgent(Object.fromEntries(options.read())) }, [...choices.values()]);
  const [model, options, about] = [modelPicker(providers, { fallback }), optionsPicker(), h("small")];
  let checks = agents;

  function describe() {
    const { description = "", available = true } = checks.find(({ name }) => name === select.value) ?? {};
    fill(about, sentence(description)).classList.toggle("warn", !available);
  }

  function showAgent(values) {
    options.show(agents.find(({ name }) => name === select.value)?.options ?? {}, values);
    model.element.hidden = !usesModel(select.value, agents);
    describe();
  }

  function read() {
    const configured = [select.value, ...options.read().map((option) => option.join("="))].join("+");
    const name = model.element.hidden ? "" : model.read().model;
    return name ? `${configured}@${name}` : configured;
  }

  const given = parse(entrant, agents);
  choose(select, given.agent);
  model.write(given);
  showAgent(given.options);
  whenChecked((setup) => {
    checks = setup.agents;
    for (const { name, available } of checks)
      if (!available && choices.has(name)) setText(choices.get(name), `${name} · not available`);
    describe();
  });
  return { content: [labelled("Agent", null, select), model.element, about, options.element], model, read };
}

/** A list of rows that can grow and shrink. `newRow(text)` gives { content, model, read() }. */
function rowList({ title, noun, least, most, canShare }, newRow, nextText) {
  const list = h("div.entrant-rows");
  const add = button(`Add ${noun.toLowerCase()}`, onAdd, ".small");
  const share = button("Give all the first model", onShare, ".small");
  const withModel = () => rows.filter((row) => !row.model.element.hidden);
  let rows = [];

  function framed(text) {
    const row = { ...newRow(text), name: h("b"), remove: button("Remove", () => onRemove(row), ".small") };
    return Object.assign(row, {
      element: h("div.entrant-row", { role: "group" }, h("header", row.name, row.remove), row.content),
    });
  }

  function draw() {
    rows.forEach(({ element, name, remove }, index) => {
      element.ariaLabel = name.textContent = `${noun} ${index + 1}`;
      element.style.setProperty("--lane", tinted(index).style["--lane"]);
      remove.hidden = rows.length <= least;
    });
    fill(
      list,
      rows.map((row) => row.element),
    );
    add.hidden = rows.length >= most;
    offerSharing();
  }

  function offerSharing() {
    share.hidden = !canShare || new Set(withModel().map((row) => row.model.read().model)).size < 2;
  }

  function change(changed, focused) {
    rows = changed;
    draw();
    focused.focus();
    announceEdit(list);
  }

  function onAdd() {
    const row = framed(nextText(withModel().at(-1)?.model.read().model));
    change([...rows, row], row.element.querySelector("select"));
  }

  function onRemove(row) {
    change(rows.toSpliced(rows.indexOf(row), 1), add);
  }

  function onShare() {
    const [first, ...others] = withModel();
    for (const row of others) row.model.write(first.model.read());
    change(rows, add);
  }

  function write(texts) {
    rows = texts.map(framed);
    draw();
  }
  const attributes = { role: "group", "aria-label": title, onchange: offerSharing };
  const element = h("div.field", attributes, h("div.caption", title), list, h("div.actions", add, share));
  return { element, read: () => rows.map((row) => row.read()), write };
}

/** For the argument `agents`. Unless one is `required`, there is no row at first. `fallback` is their default model. */
export function entrantPicker(schema, offered, { required = true, fallback } = {}) {
  const { default: usual, maxItems: most } = schema.properties.agents;
  const list = rowList(
    { title: LABELS.agents, noun: "Entrant", least: Number(required), most, canShare: true },
    (entrant) => entrantRow(offered, entrant, fallback),
    (model) => (model ? `${usual.at(-1)}@${model}` : usual.at(-1)),
  );

  /** A request's `model` is for the entrants that name none. */
  function write({ agents = required ? usual : [], model }) {
    list.write(
      agents.map((entrant) => (model && !/@\s*\S/.test(entrant) ? `${entrant.split("@")[0]}@${model}` : entrant)),
    );
  }
  write({});
  return { element: list.element, read: () => ({ agents: list.read() }), write };
}

/** For the arcade's argument `models`. A player is a model, with no agent. */
export function playerPicker(schema, { providers }) {
  function playerRow(name) {
    const model = modelPicker(providers);
    model.write({ model: name });
    return { content: model.element, model, read: () => model.read().model };
  }
  const most = schema.properties.models.maxItems;
  const list = rowList({ title: LABELS.models, noun: "Model", least: 1, most }, playerRow, () => "");
  const write = ({ models = [""] }) => list.write(models);
  write({});
  return { element: list.element, read: () => ({ models: list.read() }), write };
}
