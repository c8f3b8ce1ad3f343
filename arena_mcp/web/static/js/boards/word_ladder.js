import { h, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { box, centred, drawing } from "../lib/pixels.js";

const TILE = 13;
const MOST_RUNGS = 12;
const MOST_LETTERS = 9;

export function wordLadder({ start, end, par }, { answer, marks }) {
  const ladder = answer?.length ? answer : [start, ...Array(Math.max(par - 1, 0)).fill(" ".repeat(start.length)), end];
  const faulty = new Set(marks.map((mark) => mark.step));
  const first = Math.max(Math.min(ladder.length, (marks[0]?.step ?? 0) + 3) - MOST_RUNGS, 0);
  const shown = ladder.slice(first, first + MOST_RUNGS).map((word) => [...word].slice(0, MOST_LETTERS));
  const width = Math.max(...shown.map((word) => word.length)) * (TILE + 1) + 11;
  const height = shown.length * (TILE + 3) + 3;

  function rung(word, index) {
    const [step, y] = [first + index, 2 + index * (TILE + 3)];
    const tile = (letter, place) => {
      const changed = answer && step > 0 && ladder[step - 1][place] !== letter;
      const x = 6 + place * (TILE + 1);
      const kind = faulty.has(step) ? ".mistake" : changed ? ".changed" : letter === " " ? ".played" : ".given";
      return svg(`g${kind}`, box(x, y, TILE, TILE, ".tile"), centred(letter, x + TILE / 2, y + 3, ".ink"));
    };
    return [box(0, y + TILE, width, 1, ".wood"), word.map(tile)];
  }

  const rails = [0, width - 3].map((x) => box(x, 0, 3, height, ".wood"));
  const label = answer ? `Ladder: ${ladder.join(", ")}` : `From ${start} to ${end}`;
  const left = ladder.length - shown.length;
  return [
    drawing(width, height, label, rails, shown.map(rung)),
    h("p.caption", `${start} → ${end} · par ${par}`, left > 0 && ` · ${count(left, "word")} not shown`),
  ];
}
