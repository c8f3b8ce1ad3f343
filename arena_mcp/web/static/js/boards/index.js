// A board is a function of the puzzle and one attempt at it, in the shapes that docs/arcade.md gives.

import { countdown } from "./countdown.js";
import { hanoi } from "./hanoi.js";
import { logicGrid } from "./logic_grid.js";
import { maze } from "./maze.js";
import { sudoku } from "./sudoku.js";
import { wordLadder } from "./word_ladder.js";

export const GAMES = {
  sudoku: { draw: sudoku, icon: "sudoku", about: "Fill the grid" },
  word_ladder: { draw: wordLadder, icon: "word_ladder", about: "One letter a step" },
  maze: { draw: maze, icon: "maze", about: "Walk to the flag" },
  hanoi: { draw: hanoi, icon: "hanoi", about: "Restack the discs" },
  countdown: { draw: countdown, icon: "countdown", about: "Reach the number" },
  logic_grid: { draw: logicGrid, icon: "house", about: "Who lives where" },
};
