import { docsLinks, problemView, providerState } from "../forms/setup.js";
import { h } from "../lib/dom.js";
import { count, whole } from "../lib/format.js";
import { awaited, badge, disclosure, panel, sentence, table } from "../lib/parts.js";
import { call } from "../sources/http.js";
import { intro } from "./shared.js";

const providerBadge = (each) => badge(providerState(each), each.default || each.model ? undefined : "plain");
const APIS = { chat: "Chat Completions", responses: "Responses", messages: "Messages" };
const dollars = (rate) => `$${rate.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 4 })}`;
const rates = (price) => `${dollars(price.input)} in, ${dollars(price.cached)} cached, ${dollars(price.output)} out`;

function modelView({ model, api, tools, window, trial, prices }) {
  const facts = [
    api && `${APIS[api]} API`,
    tools !== "unknown" && `${tools} tool calls`,
    window && `a window of ${whole(window)} tokens`,
    trial === "passed" && "answered a trial call",
  ];
  return [
    h("p", h("code", model)),
    h("p.dim", facts.filter(Boolean).join(" · ")),
    prices[model] && h("p.dim", `${rates(prices[model])} per million tokens`),
  ];
}

function offeredView({ models, model, prices }) {
  const others = models.filter((name) => name !== model);
  const line = (name) => h("p", h("code", name), prices[name] && ` ${rates(prices[name])}`);
  return others.length > 0 && disclosure(count(others.length, model ? "other model" : "model"), () => others.map(line));
}

const PROVIDERS = [
  ["Provider", (each) => [h("b", each.name), each.default && h("small", "the default"), h("p", providerBadge(each))]],
  [
    "Model or next step",
    (each) => [each.model && modelView(each), each.fix && h("p", sentence(each.fix)), offeredView(each)],
    ".prose",
  ],
];
const AGENTS = [
  ["Agent", (each) => [h("b", each.name), !each.available && h("small.bad", "not available")]],
  ["Description", (each) => sentence(each.description), ".prose"],
];
const TOOLCHAINS = [
  ["Program", ([name]) => h("b", name)],
  ["Version", ([, version]) => version ?? badge("missing", "plain")],
];
const SETTINGS = [
  ["Setting", ([name]) => h("code", name)],
  ["Read from", ([, source]) => source],
];

function settingsView({ config_file, config_file_exists, sources }) {
  const given = Object.entries(sources);
  return [
    h("p.padded", "Settings file: ", h("code", config_file), !config_file_exists && " (not created yet)"),
    given.length > 0 && table("Settings", SETTINGS, given),
  ];
}

function sandboxView({ name, isolated, notes }) {
  const state = isolated ? badge("isolated", "good") : badge("not_isolated");
  return h(
    "div.padded.stack",
    h("p", h("b", name ?? "none"), " ", state),
    notes.map((note) => h("p.dim", sentence(note))),
  );
}

function draw(setup) {
  const { ok, summary, problems, providers, other_providers, agents, sandbox, toolchains } = setup;
  return h(
    "div.stack",
    h("p.summary", { "data-tone": ok ? "good" : "bad" }, sentence(summary)),
    problems.map(problemView),
    panel("Providers", [
      table("Providers", PROVIDERS, providers),
      other_providers.length > 0 && h("p.padded.dim", `Not set up or not running: ${other_providers.join(", ")}.`),
    ]),
    h(
      "div.pair",
      h("div.stack", panel("Agents", table("Agents", AGENTS, agents)), panel("Settings", settingsView(setup))),
      h(
        "div.stack",
        panel("Sandbox", sandboxView(sandbox)),
        panel("Toolchains", table("Toolchains", TOOLCHAINS, Object.entries(toolchains))),
      ),
    ),
    docsLinks(),
  );
}

export const page = () => [
  intro("Setup", sentence("To change API keys, base URLs or the sandbox, use environment variables or `config.toml`.")),
  awaited("Checking providers, sandbox and toolchains", () => call("check_setup"), draw),
];
