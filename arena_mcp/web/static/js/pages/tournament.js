import { challengeSet, repairChallenges } from "../forms/challenges.js";
import { fieldsOf, limits, row, startForm } from "../forms/fields.js";
import { entrantPicker, modelPicker, problems } from "../forms/setup.js";
import { h } from "../lib/dom.js";
import { formPanel, intro, recentRuns } from "./shared.js";

function form(schema, challenges) {
  const field = fieldsOf(schema);
  return startForm(
    "start_tournament",
    "Start tournament",
    problems(),
    challengeSet(challenges),
    entrantPicker(schema),
    modelPicker(),
    row(field("repeats", "Repeats"), field("label", "Label"), field("stop_early", "Stop early")),
    limits(field),
  );
}

export const page = () => [
  intro("Run a tournament", [
    "One race cannot tell you which agent is better. Run each entrant on many challenges, ideally ",
    h("a", { href: "challenges" }, "made from your own repository"),
    ".",
  ]),
  h(
    "div.split",
    formPanel("New tournament", "start_tournament", form, repairChallenges),
    recentRuns(
      "Recent tournaments",
      "tournament",
      "A tournament shows which entrant is better, or that there is not enough evidence yet.",
    ),
  ),
];
