// Turns a run's events into its state, which the live view, the replay, the export and the MCP App all draw.
// The rules for a lane's status and clock are those of domain/folds.py. tests/web/test_fold.py compares the two.

import { agentOf, entrantOf } from "../lib/format.js";

/** The verdict on a verifier's lane is about the code that it tested. */
const FINDINGS = { solved: "no_defect_found", failed: "defect_found", unscored: "inconclusive" };
const STOPPED_CLOCK = { work: null, agentLoading: false, waits: 0, commands: 0, streaming: false };

export const hasEnded = (state) => ["finished", "cancelled", "error"].includes(state);

export function emptyRun() {
  return { state: "queued", winner: null, log: [], evidence: [], lanes: new Map(), startedAt: null };
}

function emptyLane(number) {
  return {
    lane: number,
    agent: `lane ${number}`,
    model: null,
    phase: "queued",
    started: false,
    attempts: 1,
    at: null,
    seconds: 0,
    clock: STOPPED_CLOCK,
    metrics: {},
    /** What its terminal shows: events, of which a reply's chunks are joined into one. */
    entries: [],
    /** The entries that the end of the current reply or command will replace. */
    streaming: [],
    commands: [],
    spans: [],
    /** The span that has begun and not ended. */
    open: null,
    rounds: [],
    tests: null,
    patch: null,
    leftOutPatch: "",
    verdict: null,
    /** The verdict with its evidence. On a verifier's lane, its `verdict` is one of FINDINGS, or "stopped". */
    judgement: null,
    traceUrl: null,
    /** The instruction files, skills and MCP servers whose text reached the model. */
    loaded: [],
  };
}

export function apply(run, event) {
  run.startedAt ??= event.at;
  if (!event.lane) return ON_RUN[event.type]?.(run, event);
  if (!run.lanes.has(event.lane)) run.lanes.set(event.lane, emptyLane(event.lane));
  const lane = run.lanes.get(event.lane);
  ON_LANE[event.type]?.(lane, event, run);
  lane.at = event.at;
  lane.clock = advanceClock(lane.clock, event);
  lane.phase = lane.verdict ? "done" : (event.phase ?? lane.phase);
  lane.seconds = event.seconds ?? lane.seconds;
  lane.metrics = event.metrics ?? lane.metrics;
}

export const isActive = (run, lane) => lane.started && !lane.judgement && !hasEnded(run.state);

/** The shortest name that distinguishes a lane from the others. */
export function nameOf(run, lane) {
  if (lane.agent === "arcade") return lane.model;
  const hasTwin = [...run.lanes.values()].some((other) => other.agent === lane.agent && other.model !== lane.model);
  return hasTwin ? entrantOf(lane) : agentOf(lane);
}

/** The lane's working time at `now`: that of its last event, plus the time since then if its clock is running. */
export function workingTime(run, lane, now) {
  const { work, waits, commands, streaming } = lane.clock;
  const running = !hasEnded(run.state) && work && (!waits || commands > 0 || streaming);
  return lane.seconds + (running ? Math.max(now - lane.at, 0) : 0);
}

/** `advance_clock` in domain/folds.py explains each case. */
function advanceClock(clock, { type, phase, duration_ms, data }) {
  switch (type) {
    case "lane_started":
    case "patch":
    case "verdict":
      return STOPPED_CLOCK;
    case "briefing":
      return { ...STOPPED_CLOCK, agentLoading: true };
    case "phase":
      if (phase === "cancelled") return STOPPED_CLOCK;
      if (clock.agentLoading && phase !== "starting") return { ...clock, work: "agent", agentLoading: false };
      if ([null, "verifier"].includes(clock.work)) return { ...clock, work: phase === "writing" ? "verifier" : null };
      return clock;
    case "puzzle":
      return { ...STOPPED_CLOCK, work: "puzzle" };
    case "test_result":
      return clock.work === "puzzle" ? STOPPED_CLOCK : clock;
    case "waiting":
      if (Number.isFinite(duration_ms)) return { ...clock, waits: Math.max(clock.waits - 1, 0) };
      return { ...clock, waits: clock.waits + 1, streaming: clock.streaming && data.on === "slot" };
    case "command_start":
      return { ...clock, commands: clock.commands + 1 };
    case "command":
      return { ...clock, commands: Math.max(clock.commands - 1, 0) };
    case "llm_chunk":
    case "llm_end":
      return { ...clock, streaming: type === "llm_chunk" };
    default:
      return clock;
  }
}

const note = (run, event) => run.log.push(event);

const ON_RUN = {
  run_state(run, event) {
    Object.assign(run, { state: event.data.state, winner: event.data.winner });
    note(run, event);
  },
  evidence(run, event) {
    run.evidence.push(event.data);
  },
  notice: note,
  waiting: (run, event) => Number.isFinite(event.duration_ms) || note(run, event),
  // Setup, the baseline and a race's verifier work outside any lane.
  command: note,
  test_result: note,
  llm_end: note,
  file_write: note,
};

const show = (lane, event) => lane.entries.push(event);

function endSpan(lane, kind, { at, duration_ms }) {
  lane.spans.push({ kind, from: at - (duration_ms ?? 0) / 1000, to: at });
  if (lane.open?.kind === kind) lane.open = null;
}

function removeEntry(lane, entry) {
  lane.entries.splice(lane.entries.lastIndexOf(entry), 1);
}

/** A command has no event for its end if the lane is cancelled, runs out of time or is interrupted. */
function stopCommands(lane) {
  for (const start of lane.commands.splice(0)) {
    lane.entries[lane.entries.lastIndexOf(start)] = { ...start, stopped: true };
  }
}

function showTool(lane, event) {
  endSpan(lane, "tools", event);
  show(lane, event);
}

const ON_LANE = {
  lane_added(lane, { data }) {
    const { agent, model, effort, options, challenge, repeat } = data;
    Object.assign(lane, { agent, model, effort, options, challenge, repeat });
  },
  lane_started(lane, event, run) {
    stopCommands(lane);
    const { agent, model, effort, options, challenge, repeat, entries, spans } = lane;
    Object.assign(lane, emptyLane(lane.lane), {
      agent,
      model,
      effort,
      options,
      challenge,
      repeat,
      entries,
      spans,
      started: true,
      attempts: event.data.attempt ?? 1,
    });
    if (event.data.attempt > 1) {
      show(lane, event);
      note(run, event);
    }
  },
  waiting(lane, event) {
    if (Number.isFinite(event.duration_ms)) return endSpan(lane, "waiting", event);
    lane.open = { kind: "waiting", from: event.at, on: event.data.on };
    // A call that is tried again starts a new reply.
    if (event.data.on === "retry") lane.streaming.splice(0).forEach((entry) => removeEntry(lane, entry));
  },
  llm_chunk(lane, event) {
    if (lane.open?.kind !== "model") lane.open = { kind: "model", from: lane.at ?? event.at };
    const last = lane.streaming.at(-1);
    if (last && last.data.channel === event.data.channel) {
      last.message += event.message;
    } else {
      lane.streaming.push({ ...event });
      show(lane, lane.streaming.at(-1));
    }
  },
  llm_end(lane, event) {
    lane.streaming.splice(0).forEach((entry) => removeEntry(lane, entry));
    endSpan(lane, "model", event);
    show(lane, event);
  },
  command_start(lane, event) {
    lane.open = { kind: "tools", from: event.at };
    lane.commands.push(event);
    show(lane, event);
  },
  command(lane, event) {
    const index = lane.commands.findIndex((start) => start.command === event.command);
    if (index >= 0) removeEntry(lane, lane.commands.splice(index, 1)[0]);
    lane.open = null;
    endSpan(lane, event.data.tests ? "tests" : "tools", event);
    show(lane, event);
  },
  test_result(lane, event) {
    const { stage, passed, total } = event.data;
    if (["lane", "judge"].includes(stage) && Number.isFinite(total)) lane.tests = { passed, total };
    if (event.duration_ms) endSpan(lane, "tests", event);
    show(lane, event);
  },
  trace(lane, { data }) {
    lane.traceUrl = data.url;
  },
  puzzle(lane, event) {
    lane.rounds.push({ puzzle: event.data, attempts: [] });
    show(lane, event);
  },
  attempt(lane, event) {
    lane.rounds.at(-1)?.attempts.push({ ...event.data, message: event.message });
    show(lane, event);
  },
  patch(lane, { data }) {
    stopCommands(lane);
    lane.patch = data.patch ?? "";
    lane.leftOutPatch = data.left_out_patch ?? "";
  },
  verdict(lane, event, run) {
    stopCommands(lane);
    if (lane.open) lane.spans.push({ ...lane.open, to: event.at });
    const finding = event.data.failure ? "stopped" : FINDINGS[event.data.verdict];
    const verdict = (lane.agent === "verifier" && finding) || event.data.verdict;
    const shown = { ...event, data: { ...event.data, verdict } };
    Object.assign(lane, {
      verdict: event.data.verdict,
      judgement: shown.data,
      open: null,
      loaded: event.data.loaded ?? [],
    });
    if (event.data.tests?.total) lane.tests = event.data.tests;
    show(lane, shown);
    note(run, shown);
  },
  briefing(lane, event) {
    if (lane.phase === "starting") lane.spans.push({ kind: "waiting", from: lane.at, to: event.at });
    show(lane, event);
  },
  phase: show,
  notice: show,
  repair: show,
  file_read: showTool,
  file_write: showTool,
  tool: showTool,
};
