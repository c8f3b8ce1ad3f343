// Pixel art as SVG: a 5×7 font and small sprites. One unit of a drawing is one pixel.

import { svg } from "./dom.js";

/** Seven rows per glyph, top first; each row is five bits, written as one base-32 digit. */
// prettier-ignore
const GLYPHS = {
  0: "ehjlphe", 1: "4c4444e", 2: "eh1248v", 3: "v2421he", 4: "26aiv22", 5: "vgu11he", 6: "68guhhe", 7: "v124888",
  8: "ehhehhe", 9: "ehhf12c", A: "ehhvhhh", B: "uhhuhhu", C: "ehggghe", D: "uhhhhhu", E: "vgguggv", F: "vgguggg",
  G: "ehgnhhf", H: "hhhvhhh", I: "e44444e", J: "72222ic", K: "hikokih", L: "ggggggv", M: "hrllhhh", N: "hhpljhh",
  O: "ehhhhhe", P: "uhhuggg", Q: "ehhhlid", R: "uhhukih", S: "fgge11u", T: "v444444", U: "hhhhhhe", V: "hhhhha4",
  W: "hhhllrh", X: "hha4ahh", Y: "hha4444", Z: "v1248gv", " ": "0000000", "?": "eh12404", "!": "4444404",
  "-": "000v000", ">": "8421248", "/": "11248gg", ".": "00000cc",
};

/** Rows, top first. */
const SPRITES = {
  robot: "...#... .#####. ##.#.## ####### .#...#. .#####. .#...#.",
  flag: ".#####. .###### .#####. .#..... .#..... .#..... ###....",
  cross: "##...## ###.### .#####. ..###.. .#####. ###.### ##...##",
  house: "....#.... ...###.#. ..######. .#######. ######### .#.###.#. .###.###. .###.###.",
  sudoku: "####.#### #..#.#### #..#.#### ####.#### ......... ####.#### ####.#..# ####.#..# ####.####",
  word_ladder: ".#.....#. .#######. .#.....#. .#.....#. .#######. .#.....#. .#.....#. .#######. .#.....#.",
  maze: "#.####### #...#...# ###.#.#.# #...#.#.# #.###.#.# #.....#.# #.#####.# #...#...# #######.#",
  hanoi: "....#.... ....#.... ...###... ....#.... ..#####.. ....#.... .#######. ....#.... #########",
  countdown: ".#....... ###...### .#....... ......... ......... ......... #.#...### .#....... #.#...###",
};

const rowsOf = (name) => SPRITES[name].split(" ");

function outline(rows, x, y) {
  const runs = (row, down) => [...row.matchAll(/#+/g)].map((run) => [x + run.index, y + down, run[0].length]);
  return rows
    .flatMap(runs)
    .map(([left, top, width]) => `M${left} ${top}h${width}v1h${-width}z`)
    .join("");
}

function glyph(character) {
  const bits = (digit) => parseInt(digit, 32).toString(2).padStart(5, "0").replaceAll("1", "#");
  return [...(GLYPHS[character] ?? GLYPHS["?"])].map(bits);
}

export const widthOf = (text) => [...String(text).toUpperCase()].length * 6 - 1;
export const sprite = (name, x, y, classes = "") => svg(`path${classes}`, { d: outline(rowsOf(name), x, y) });
export const box = (x, y, width, height, classes = "") => svg(`rect${classes}`, { x, y, width, height });

export function letters(text, x, y, classes = "") {
  const shapes = [...String(text).toUpperCase()].map((character, index) => outline(glyph(character), x + index * 6, y));
  return svg(`path${classes}`, { d: shapes.join("") });
}

export const centred = (text, middle, y, classes) => letters(text, Math.round(middle - widthOf(text) / 2), y, classes);

/** `label` is what a screen reader says in its place; with none it is decoration. CSS sets the size of a `--pixel`. */
export function drawing(width, height, label, ...shapes) {
  const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": "true" };
  return svg("svg.pixels", { viewBox: `0 0 ${width} ${height}`, style: { "--across": width }, ...meaning }, shapes);
}

export const pixelText = (text) => drawing(widthOf(text), 7, String(text), letters(text, 0, 0));
export const pixelIcon = (name) => drawing(rowsOf(name)[0].length, rowsOf(name).length, null, sprite(name, 0, 0));
