import { docsLinks, problemView, providerState } from "../forms/setup.js";
import { h } from "../lib/dom.js";
import { awaited, badge, panel, sentence, table } from "../lib/parts.js";
import { call } from "../sources/http.js";
import { intro } from "./shared.js";

const providerBadge = (each) => badge(providerState(each), each.default || each.model ? undefined : "plain");
const modelLine = ({ model, tools }) => h("p", h("code", model), tools !== "unknown" && ` with ${tools} tool calls`);

const PROVIDERS = [
  ["Provider", (each) => [h("b", each.name), each.default && h("small", "the default"), h("p", providerBadge(each))]],
  [
    "Model or next step",
    (each) => [each.model && modelLine(each), each.fix && h("p.dim", sentence(each.fix))],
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

function sandboxView({ name, isolated, notes }) {
  const state = isolated ? badge("isolated", "good") : badge("not_isolated");
  return h(
    "div.padded.stack",
    h("p", h("b", name ?? "none"), " ", state),
    notes.map((note) => h("p.dim", sentence(note))),
  );
}

function draw({ ok, summary, problems, providers, agents, sandbox, toolchains }) {
  return h(
    "div.stack",
    h("p.summary", { "data-tone": ok ? "good" : "bad" }, sentence(summary)),
    problems.map(problemView),
    panel("Providers", table("Providers", PROVIDERS, providers)),
    h(
      "div.pair",
      panel("Agents", table("Agents", AGENTS, agents)),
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
