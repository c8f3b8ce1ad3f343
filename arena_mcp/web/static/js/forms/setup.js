// What check_setup found. Forms work before the check returns.

import { fill, h, outsideLink } from "../lib/dom.js";
import { sentence } from "../lib/parts.js";
import { call } from "../sources/http.js";
import { shown } from "./fields.js";

const DOCS = {
  LangGraph: "https://docs.langchain.com/oss/python/langgraph/overview",
  "Deep Agents": "https://docs.langchain.com/oss/python/deepagents/overview",
  "LM Studio": "https://lmstudio.ai/docs/developer/openai-compat",
};

let checked;
const checkSetup = () => (checked ??= call("check_setup"));
export const whenChecked = (use) => checkSetup().then(use, () => {});

export const docsLinks = () =>
  h(
    "p.docs",
    "Docs: ",
    Object.entries(DOCS).map(([name, url]) => outsideLink(url, name)),
  );

export const problemView = ({ problem, fix }) =>
  h("div.callout.warn", h("p", h("b", sentence(problem))), h("p", sentence(fix)));

export function problems() {
  const element = h("div.stack");
  checkSetup().then(
    (setup) => fill(element, setup.problems.map(problemView)),
    (error) => fill(element, problemView({ problem: "The setup could not be checked.", fix: error.message })),
  );
  return shown(element);
}

export function providerState({ reachable, model, trial }) {
  if (reachable === false) return "unreachable";
  if (trial === "failed") return "failing";
  if (trial === "timed_out") return "slow to answer";
  if (model) return "ready";
  return reachable ? "not ready" : "not configured";
}
