import { h, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { box, drawing, sprite } from "../lib/pixels.js";

const SQUARE = 9;
const MOVES = { U: [-1, 0], D: [1, 0], L: [0, -1], R: [0, 1] };

/** The squares walked, up to the first wall or edge. */
function walk(grid, start, moves) {
  const trail = [start];
  for (const move of moves) {
    const [row, col] = trail.at(-1).map((value, axis) => value + MOVES[move][axis]);
    if (grid[row]?.[col] !== ".") break;
    trail.push([row, col]);
  }
  return trail;
}

function bricks(grid) {
  const brick = (x, y) => `M${x} ${y}h8v4h-8zM${x} ${y + 5}h3v3h-3zM${x + 4} ${y + 5}h5v3h-5z`;
  const row = (squares, down) =>
    [...squares].map((square, across) => (square === "#" ? brick(across * SQUARE, down * SQUARE) : ""));
  return svg("path.bricks", { d: grid.flatMap(row).join("") });
}

export function maze({ grid, start, goal, par }, { answer, marks }) {
  const trail = walk(grid, start, answer ?? "");
  const within = (index, size) => Math.min(Math.max(index, 0), size - 1);
  const rowHeading = ([row, col]) => [within(col, grid[0].length) * SQUARE, within(row, grid.length) * SQUARE];
  const at = (square, name, classes) => sprite(name, ...rowHeading(square).map((value) => value + 1), classes);
  const points = trail.map((square) => rowHeading(square).map((value) => value + SQUARE / 2)).join(" ");
  const mistake = ({ row, col }) =>
    svg("g.mistake", box(...rowHeading([row, col]), SQUARE, SQUARE, ".tile"), at([row, col], "cross", ".ink"));
  return [
    drawing(
      grid[0].length * SQUARE,
      grid.length * SQUARE,
      `A maze of ${grid.length} rows${answer ? `, walked for ${count(trail.length - 1, "move")}` : ""}`,
      bricks(grid),
      svg("polyline.trail", { points, pathLength: 1 }),
      at(goal, "flag", ".goal"),
      svg("g", box(...rowHeading(trail.at(-1)), SQUARE, SQUARE, ".floor"), at(trail.at(-1), "robot", ".player")),
      marks.map(mistake),
    ),
    h("p.caption", answer ? `${count(answer.length, "move")} · ` : "", `par ${par}`),
  ];
}
