import { h, svg } from "../lib/dom.js";
import { tinted } from "../lib/parts.js";
import { box, centred, drawing } from "../lib/pixels.js";

const PEGS = ["A", "B", "C"];
const DISC = 9;
const MOST_MOVES = 40;

function play(pegs, moves) {
  const state = pegs.map((discs) => [...discs]);
  for (const [from, to] of moves) state[PEGS.indexOf(to)]?.push(...(state[PEGS.indexOf(from)]?.splice(-1) ?? []));
  return state;
}

function towers(pegs, marks, title) {
  const discs = pegs.flat().length;
  const [column, ground] = [discs * 6 + 11, discs * (DISC + 1) + 4];
  function tower(stack, index) {
    const middle = column * index + column / 2;
    const disc = (size, level) => {
      const [width, y] = [size * 6 + 5, ground - (level + 1) * (DISC + 1)];
      const kind = marks.some((mark) => mark.disc === size) ? "g.mistake" : "g.disc";
      return svg(
        kind,
        tinted(size - 1),
        box(middle - width / 2, y, width, DISC, ".tile"),
        centred(size, middle, y + 1, ".ink"),
      );
    };
    const faulty = marks.some((mark) => mark.peg === PEGS[index]);
    return [
      svg(
        faulty ? "g.mistake" : "g.peg",
        box(middle - 1.5, 0, 3, ground, ".tile"),
        box(column * index + 1, ground, column - 2, 11, ".tile"),
        centred(PEGS[index], middle, ground + 2, ".ink"),
      ),
      stack.map(disc),
    ];
  }
  const label = `${title}: ${pegs.map((stack, index) => `${PEGS[index]} has ${stack.join(" ") || "none"}`).join("; ")}`;
  return drawing(column * 3, ground + 11, label, pegs.map(tower));
}

export function hanoi({ pegs, goal, par }, { answer, marks }) {
  const moves = answer ?? [];
  const illegal = marks.find((mark) => "step" in mark)?.step ?? moves.length;
  const first = Math.max(Math.min(moves.length, illegal + 3) - MOST_MOVES, 0);
  const move = ([from, to], index) =>
    h(first + index === illegal ? "span.mistake" : first + index > illegal ? "span.unplayed" : "span", `${from}→${to}`);
  return [
    towers(play(pegs, moves.slice(0, illegal)), marks, "The pegs"),
    h("p.moves", first > 0 && "… ", moves.slice(first, first + MOST_MOVES).map(move)),
    h("div.target", h("p.caption", `goal · par ${par}`), towers(goal, [], "The goal")),
  ];
}
