// A run's events and a position among them. Watching live is a replay that stays at the end.

import { apply, emptyRun } from "./fold.js";

const TICK_MS = 100;
const SKIPPED_BY_STEP = new Set(["llm_chunk", "progress", "lane_added", "lane_started", "patch", "evidence"]);

export class Player {
  events = [];
  run = emptyRun();
  /** How many events `run` holds. */
  position = 0;
  /** "end" follows the newest event; "playing" and "paused" are a replay. */
  mode = "end";
  speed = 1;
  now = 0;
  /** More events may come. */
  live = true;
  /** The events stored before the page opened are all here. */
  loaded = false;

  #draw;
  #frame = null;
  #timer = null;
  #drawnAt = 0;

  constructor(draw) {
    this.#draw = draw;
  }

  get start() {
    return this.events[0]?.at ?? 0;
  }

  get end() {
    const last = this.events.at(-1)?.at ?? 0;
    return this.live && this.loaded && last ? Math.max(last, Date.now() / 1000) : last;
  }

  /** A stream that reconnects may repeat itself, so only what is new is kept. */
  add(events, { loaded, done }) {
    for (const event of events) {
      if (event.seq > (this.events.at(-1)?.seq ?? 0)) this.events.push({ message: "", data: {}, ...event });
    }
    // One lane's replay starts when the lane did. It may have been added long before, or, by an extension, long after.
    const [first, second] = this.events;
    if (first?.type === "lane_added" && second) first.at = second.at;
    this.loaded ||= loaded;
    this.live = !done;
    this.refresh();
  }

  play() {
    if (this.mode === "end" || this.position === this.events.length) this.seek(this.start);
    this.#drawnAt = performance.now();
    this.#enter("playing");
  }

  pause() {
    this.#enter("paused");
  }

  toEnd() {
    this.#enter("end");
  }

  seek(time) {
    this.now = time;
    this.#foldTo(this.#countUntil(time, 0));
    this.#enter(this.mode === "playing" ? "playing" : "paused");
  }

  /** Moves to the next (1) or previous (-1) event that changes what is shown. */
  step(direction) {
    let position = this.position + direction;
    while (SKIPPED_BY_STEP.has(this.events[position - 1]?.type)) position += direction;
    this.#foldTo(Math.min(Math.max(position, 1), this.events.length));
    this.now = this.events[this.position - 1]?.at ?? 0;
    this.pause();
  }

  refresh() {
    this.#frame ??= requestAnimationFrame(() => this.#show());
  }

  stop() {
    this.#draw = () => {};
    this.live = false;
    this.mode = "paused";
  }

  #enter(mode) {
    this.mode = mode;
    this.refresh();
  }

  #show() {
    this.#frame = null;
    const began = performance.now();
    if (this.mode === "playing") {
      // Frames stop in a hidden tab, and the replay should not jump when they resume.
      this.now += Math.min((began - this.#drawnAt) / 1000, 1) * this.speed;
      if (this.now >= this.end) this.mode = "end";
      else this.#foldTo(this.#countUntil(this.now, this.position));
    }
    if (this.mode === "end") {
      this.now = this.end;
      this.#foldTo(this.events.length);
    }
    this.#drawnAt = began;
    this.#draw(this);
    clearTimeout(this.#timer);
    if (this.mode === "playing" || this.live) {
      this.#timer = setTimeout(() => this.refresh(), this.mode === "playing" ? TICK_MS / 3 : TICK_MS);
    }
  }

  /** Workers' clocks differ a little, so times are not sorted, and a binary search would not work. */
  #countUntil(time, position) {
    while (position < this.events.length && this.events[position].at <= time) position += 1;
    return position;
  }

  #foldTo(position) {
    if (position < this.position) [this.run, this.position] = [emptyRun(), 0];
    while (this.position < position) apply(this.run, this.events[this.position++]);
  }
}
