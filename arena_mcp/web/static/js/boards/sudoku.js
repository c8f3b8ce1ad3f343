import { svg } from "../lib/dom.js";
import { box, centred, drawing } from "../lib/pixels.js";

const CELL = 13;

export function sudoku({ grid, box: [boxHeight, boxWidth] }, { answer, marks }) {
  const offset = (index, span) => 2 + index * (CELL + 1) + Math.floor(index / span) * 2;
  const cell = (given, row, col) => {
    const [x, y] = [offset(col, boxWidth), offset(row, boxHeight)];
    const value = answer?.[row]?.[col] ?? given;
    const marked = marks.some((mark) => mark.row === row && mark.col === col);
    return svg(
      marked ? "g.mistake" : given ? "g.given" : "g.played",
      box(x, y, CELL, CELL, ".tile"),
      Boolean(value) && centred(String(value).length > 2 ? "?" : value, x + CELL / 2, y + 3, ".ink"),
    );
  };
  const [width, height] = [boxWidth, boxHeight].map((span) => offset(grid.length - 1, span) + CELL + 2);
  const label = `Sudoku. Rows: ${(answer ?? grid).map((row) => row.join(" ")).join("; ")}`;
  const cells = grid.map((values, row) => values.map((given, col) => cell(given, row, col)));
  return drawing(width, height, label, box(0, 0, width, height, ".frame"), cells);
}
