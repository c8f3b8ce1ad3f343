// Choosing a model, and saying what that choice means before a run starts.

import { fill, h, setText } from "../lib/dom.js";
import { sentence } from "../lib/parts.js";
import { previewModel } from "../sources/http.js";
import { announceEdit, choose, labelled, newId, shown } from "./fields.js";
import { providerState, whenChecked } from "./setup.js";

const PROVIDER_HELP = "Where the model runs. API keys and base URLs are set in the environment or in `config.toml`.";

const previews = new Map();

/** What a run would make of a model's name, or { problem }. The empty name is the default model. */
function preview(name) {
  const asProblem = (error) => ({ problem: error.message });
  if (!previews.has(name)) previews.set(name, previewModel(name).catch(asProblem));
  return previews.get(name);
}

/** The fields Provider and Model, for the argument `model`. Left alone, they give `fallback`. */
export function modelPicker(providers, { help, fallback = "", takesLastResort = true } = {}) {
  const [list, advice] = [h("datalist", { id: newId() }), h("div.wide")];
  const options = new Map(providers.map((name) => [name, h("option", { value: name }, name)]));
  const usual = h("option", { value: "" }, "default");
  const select = h("select", { onchange: explain }, usual, [...options.values()]);
  // What is said about the last name is wrong for a new one. It keeps its space, so that no button moves.
  const listeners = { oninput: () => (advice.style.visibility = "hidden"), onchange: onTyped, onblur: explain };
  const input = h("input", { list: list.id, spellcheck: "false", autocapitalize: "off", ...listeners });
  let [checks, latest] = [[], 0];

  /** Names may hold colons, as qwen3:8b does, so only a known provider is split off. */
  function split(text) {
    const [, head = "", rest] = /^([^:]*):(.*)$/.exec(text) ?? [];
    const provider = head.trim().toLowerCase();
    return providers.includes(provider) ? [provider, rest.trim()] : ["", text.trim()];
  }

  /** A provider that is chosen always gets the code, whatever the model is called. */
  function entered() {
    const [typed, name] = split(input.value);
    return !select.value || select.value === typed ? [typed, name] : [select.value, input.value.trim()];
  }

  function value() {
    const [provider, name] = entered();
    const used = provider || split(fallback)[0];
    if (!provider && !name) return fallback;
    return used ? `${used}:${name}` : name;
  }

  function show([provider, name]) {
    choose(select, provider);
    input.value = name;
    explain();
  }

  function onTyped() {
    show(entered());
    announceEdit(input);
  }

  async function explain() {
    const [turn, isDefault] = [++latest, !select.value && !input.value];
    const found = await preview(value());
    if (turn !== latest) return;
    advice.style.visibility = "";
    const { provider, name, problem } = found.is_last_resort && !takesLastResort ? { provider: "none" } : found;
    if (!select.value) setText(usual, provider ? `default (${provider})` : "default");
    input.placeholder = name ? "default" : "model name";
    const { models = [] } = checks.find((each) => (select.value ? each.name === select.value : each.default)) ?? {};
    fill(
      list,
      models.map((model) => h("option", { value: model })),
    );
    fill(
      advice,
      name && h("small", "Runs on ", h("b", `${provider}:${name}`)),
      // A problem with the default model is at the top of the form already.
      problem && !isDefault && h("div.callout.warn", h("p", sentence(problem))),
    );
  }

  whenChecked((setup) => {
    checks = setup.providers;
    for (const [name, option] of options)
      setText(option, `${name} · ${providerState(checks.find((each) => each.name === name) ?? {})}`);
    explain();
  });
  explain();
  const fields = [labelled("Provider", PROVIDER_HELP, select), labelled("Model", help, input, list)];
  const write = ({ model }) => show(split(model ?? ""));
  return { element: h("div.fields", fields, advice), read: () => ({ model: value() }), write };
}

/**
 * Says who receives the code, and what will be downloaded. `modelsOf(args)` names the models that the run would use.
 * `withoutServer` is what to say for a kind of run that does not fall back on the embedded model.
 */
export function modelNotice(modelsOf, { namesReceiver = true, withoutServer } = {}) {
  const element = h("div.stack.model-notice", { role: "status", "aria-label": "Before you start" });
  const distinct = (found, key) => [...new Set(found.map((each) => each[key]).filter(Boolean))];
  let [announced, latest] = [[], 0];

  async function previewAll(args) {
    const found = await Promise.all((await modelsOf(args)).map(preview));
    return found.map((each) => (withoutServer && each.is_last_resort ? { destination: withoutServer } : each));
  }

  function show(found) {
    announced = distinct(found, "download");
    fill(
      element,
      namesReceiver && distinct(found, "destination").map((text) => h("p.dim.fine", text)),
      announced.map((text) => h("div.callout.warn", h("p", h("b", text)), h("p", "It is kept for later runs."))),
    );
  }

  async function update(args) {
    const turn = ++latest;
    const found = await previewAll(args);
    if (turn === latest) show(found);
  }

  /** It asks again, because the first answer may still be on its way, or a model server may have stopped since. */
  async function check(args) {
    const seen = announced;
    previews.clear();
    show(await previewAll(args));
    if (announced.some((text) => !seen.includes(text)))
      throw new Error(
        "Nothing has started, because it needs the download above. To accept it, press the button again.",
      );
  }
  return { ...shown(element), update, check };
}
