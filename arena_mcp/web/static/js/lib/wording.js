// The manager's messages name tools and arguments as MCP does. On a page they are pages, buttons and labels.

/** The label of each argument's field. A form may choose another, and its own errors then use that. */
export const LABELS = {
  agents: "Entrants",
  base: "Compare with",
  build_command: "Build command",
  challenge: "Folder or git URL",
  challenges: "Challenges",
  collection: "Collection",
  command_timeout_seconds: "Command timeout (s)",
  count: "Maximum challenges",
  difficulty: "Difficulty",
  effort: "Reasoning effort",
  expected_behavior: "Expected behaviour",
  extend: "Extend",
  fresh_snapshot: "Fresh snapshot",
  instructions: "Task",
  label: "Label",
  margin: "Margin",
  max_attempts: "Attempts",
  max_cost_usd: "Cost limit per lane ($)",
  max_iterations: "Iterations",
  max_model_calls: "Model calls",
  max_tokens: "Tokens",
  max_total_cost_usd: "Total cost limit ($)",
  mode: "Mode",
  model: "Model",
  models: "Models",
  only: "Only these instances",
  patch: "Patch (optional)",
  ref: "Branch, tag or commit",
  repair: "Repair first",
  repeats: "Repeats",
  request_timeout_seconds: "Model timeout (s)",
  research: "Research",
  rounds: "Rounds",
  seed: "Seed",
  setup_command: "Setup command",
  since: "Commits since",
  source: "Python source",
  stop_early: "Stop early",
  strict: "Strict mode",
  temperature: "Temperature",
  test_command: "Test command",
  tests: "Acceptance tests",
  tests_path: "Path of the test file",
  timeout_seconds: "Time limit per lane (s)",
  title: "Title",
  verify: "Verify patches",
  vision: "Send pictures",
  workdir: "Package folder",
};

const PLACES = {
  add_challenges: "“Add challenges”",
  apply_patch: "“Apply”",
  cancel_race: "“Cancel”",
  check_setup: "the Setup page",
  delete_challenge: "“Delete”",
  delete_collection: "“Delete”",
  delete_run: "“Delete”",
  estimate_tournament: "the Tournament page",
  get_challenge: "the challenge's page",
  get_events: "the run's page",
  get_leaderboard: "the Leaderboard page",
  get_report: "the run's page",
  list_challenges: "the Challenges page",
  list_races: "the History page",
  play_lane: "a chat",
  race_status: "the run's page",
  start_arcade: "the Arcade page",
  start_audit: "the Audit page",
  start_race: "the Race page",
  start_tournament: "the Tournament page",
  update_challenge: "“Edit”",
};

const PHRASES = [
  [/`arena tournament --extend [^`]*` \(start_tournament with `extend`\)/g, "press “Extend”"],
  [/with the model `embedded:`/g, "by choosing it as the provider"],
  [/`instructions` that say\b/g, "a “Task” that says"],
  [/`instructions` for any other task\b/g, "a “Task” for other work"],
];

const anyOf = (names) => `(?:${names.join("|")})`;
const NAME = anyOf(Object.keys(LABELS));
const COMPOUND = anyOf(Object.keys(LABELS).filter((name) => name.includes("_")));
const ADVICE = anyOf("[Rr]aise [Gg]ive [Cc]heck Correct [Ii]nstall Create Fix exclude repeat Bad".split(" "));

/** What Arena quotes from a user, a model or a program: in quotes, in brackets, or after a colon. */
const QUOTED = /"[^"]*"|(?:needs|set) `\w+`(?! to )|`[^`]*`|\([^()]*\)|: (?!give ).*?(?=\. |$)/;

/** The first alternative that matches wins, so nothing inside quoted text is seen as a name. */
const PART = new RegExp(
  [
    `(?<=^| )(?<tool>${anyOf(Object.keys(PLACES))})(?: \\(\`arena [^\`]+\`\\))?(?=[.,;]?(?: |$))`,
    `(?:The|Bad) argument "(?<refused>\\w+)(?:\\.\\d+)?"`,
    `the \`(?<described>${NAME})\` argument`,
    // A user's command may be a word such as `tests`, too.
    `(?<!command )\`(?<marked>${NAME})\`(?! cannot run)`,
    // Without backticks a name could be a test's, so it counts only in advice, or before its value.
    `(?<=\\b${ADVICE} [\\w ,'/]*)\\b(?<bare>${COMPOUND}|workdir|(?<=another )ref)(?=[.,]?(?: |$))`,
    `(?<= )(?<valued>${COMPOUND})(?= \`)`,
    QUOTED.source,
  ].join("|"),
  "g",
);
const LIMIT_REACHED = new RegExp(`(?<= \\()${COMPOUND}(?=\\))`, "g");

/** Arena's own words are the first line, and a second one about the commands used. The rest is a program's output. */
const OWN_WORDS = /^.*(?:\n(?:With|Correct) \w+_command\b.*)?/;

/** `labels` are those of the form that shows the message, where they differ from the usual ones. */
export function inPageWords(message, labels = {}) {
  const labelOf = (name) => `“${(labels[name] ?? LABELS[name] ?? name).replace(/ \(.*\)$/, "")}”`;

  function reword(part, ...details) {
    const [offset, line, { tool, ...found }] = details.slice(-3);
    if (!tool) return Object.values(found).filter(Boolean).map(labelOf)[0] ?? part;
    return /(^|[.?] )$/.test(line.slice(0, offset)) ? PLACES[tool].replace(/^the/, "The") : PLACES[tool];
  }
  const rewordLine = (line) =>
    PHRASES.reduce((text, phrase) => text.replace(...phrase), line)
      .replace(LIMIT_REACHED, labelOf)
      .replace(PART, reword);
  return message.replace(OWN_WORDS, (own) => own.split("\n").map(rewordLine).join("\n"));
}
