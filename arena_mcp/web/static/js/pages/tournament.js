import { challengeSet, repairChallenges } from "../forms/challenges.js";
import { entrantPicker, modelsOf } from "../forms/entrants.js";
import { estimate } from "../forms/estimate.js";
import { fieldsOf, labelled, limits, row, shown } from "../forms/fields.js";
import { modelNotice } from "../forms/models.js";
import { problems } from "../forms/setup.js";
import { formPanel } from "../forms/start.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { httpSource, requestOf, runAddress, schemas } from "../sources/http.js";
import { intro, recentRuns } from "./shared.js";

const MODE_HELP =
  "How challenges are made. The default is issues, which the model of the first entrant that has one writes.";

/** No id or collection has a slash or a colon in its name. */
const isLocation = (name) => /[/:]/.test(name);

/** Challenges from the catalog, from a repository, or both. */
function challengesOrRepository(field, challenges) {
  const ticked = challengeSet(challenges);
  const folder = h("input", { placeholder: "~/code/shop", spellcheck: "false", oninput: showMining });
  const mining = row(
    field("mode", { help: MODE_HELP }),
    field("count", { placeholder: "default" }),
    field("since", { placeholder: "YYYY-MM-DD" }),
  );
  const help = "Arena makes challenges from this repository first, and reuses them next time.";

  function showMining() {
    mining.element.hidden = !folder.value.trim();
  }

  function read() {
    const typed = folder.value.trim();
    return { challenges: [...ticked.read().challenges, typed].filter(Boolean), typed, ...(typed && mining.read()) };
  }

  function write({ challenges: names = [], typed = names.find(isLocation) ?? "", ...values }) {
    folder.value = typed;
    ticked.write({ challenges: names.filter((name) => name !== typed) });
    mining.write(values);
    showMining();
  }
  showMining();
  const element = h("div.stack", labelled("Folder or git URL", help, folder), mining.element, ticked.element);
  return { element, read, write };
}

/** `earlier` are the models of the tournament that is extended, which may have lanes left to play. */
function form(verb, tools, { agents: known }, parts, earlier = []) {
  const cost = estimate(tools.estimate_tournament);

  /** Even if no entrant has a model, mining may need one, and only the plan says so. */
  async function models(args) {
    const named = [...earlier, ...modelsOf(args.agents, known)];
    return named.length ? named : (await cost.ask(args).catch(() => ({ models: [] }))).models;
  }
  const notice = modelNotice(models, { namesReceiver: false }); // The estimate does.
  return { verb, parts: [problems(), ...parts, cost, notice], besideStart: cost.view };
}

function newForm(schema, offered, [tools, challenges]) {
  const field = fieldsOf(schema);
  return form("Start tournament", tools, offered, [
    challengesOrRepository(field, challenges),
    entrantPicker(schema, offered),
    row(field("repeats"), field("margin"), field("label"), field("stop_early")),
    limits(field),
  ]);
}

function extensionForm(schema, offered, [tools, challenges, earlier, request]) {
  if (earlier.kind !== "tournament")
    throw new Error(`Only a tournament can be extended, and ${earlier.run_id} is not one.`);
  const field = fieldsOf(schema);
  const scored = earlier.standings.reduce((sum, standing) => sum + standing.scored, 0);
  const about = h(
    "p.summary",
    h("a", { href: runAddress(earlier.run_id) }, earlier.run_id),
    ` has ${count(scored, "scored lane")} of ${earlier.entrants.join(", ")}. They are kept, and so are the limits per `,
    "lane. Add challenges or entrants below, or add nothing to play only the lanes that are missing.",
  );
  const budget = { placeholder: earlier.limits.max_total_cost_usd, help: "Covers new spending only." };
  // The earlier run may have named its model apart from its entrants, or used a default that has changed since.
  const fallback = request.models[0] ?? request.arguments.model;
  const parts = [
    { ...shown(about), read: () => ({ extend: earlier.run_id }) },
    challengesOrRepository(field, challenges),
    entrantPicker(schema, offered, { required: false, fallback }),
    row(
      field("repeats", { placeholder: earlier.repeats }),
      field("margin", { placeholder: earlier.margin }),
      field("max_total_cost_usd", budget),
      field("label", { placeholder: "unchanged" }),
    ),
  ];
  return form("Extend tournament", tools, offered, parts, request.models);
}

export function page() {
  const extend = new URLSearchParams(location.search).get("extend");
  const earlier = () => (extend ? [httpSource(extend).report(), requestOf(extend)] : []);
  const load = () => Promise.all([schemas(), repairChallenges(), ...earlier()]);
  return [
    extend
      ? intro("Extend a tournament", "The new run plays only what is missing, so no scored lane is paid for twice.")
      : intro(
          "Run a tournament",
          "One race cannot tell you which agent is better. Run each entrant on many challenges, ideally from your own repository.",
        ),
    h(
      "div.split",
      formPanel(extend ? "Extension" : "New tournament", "start_tournament", extend ? extensionForm : newForm, load),
      recentRuns(
        "Recent tournaments",
        "tournament",
        "A tournament recommends an entrant, or says that there is not enough evidence yet.",
      ),
    ),
  ];
}
