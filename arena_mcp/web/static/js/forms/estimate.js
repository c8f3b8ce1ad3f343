// What a tournament would cost, kept up to date while its form is filled in.

import { fill, h } from "../lib/dom.js";
import { splitFirstSentence } from "../lib/format.js";
import { sentence } from "../lib/parts.js";
import { call } from "../sources/http.js";
import { shown } from "./fields.js";
import { argumentsFor } from "./start.js";

function draw({ summary }) {
  const [first, rest] = splitFirstSentence(summary);
  return [h("p", h("b", first)), h("p.dim", sentence(rest))];
}

function requireChallenges({ challenges, extend }) {
  if (!challenges && !extend) throw new Error("Choose at least one challenge, or give a folder or git URL.");
}

/** A part whose `view` goes beside the start button. `schema` is that of estimate_tournament. */
export function estimate(schema) {
  const view = h("div.estimate", { role: "status", "aria-label": "Estimate" });
  let latest = 0;

  async function ask(args) {
    requireChallenges(args);
    return call("estimate_tournament", argumentsFor(schema, args));
  }

  async function update(args) {
    const turn = ++latest;
    const answer = await ask(args).then(draw, (error) => h("p.dim", "No estimate yet. ", sentence(error.message)));
    if (turn === latest) fill(view, answer).removeAttribute("aria-busy");
  }
  return { ...shown(h("div")), view, ask, update, check: requireChallenges };
}
