import { h, svg } from "../lib/dom.js";
import { box, centred, drawing, pixelText } from "../lib/pixels.js";

const [TILE, HEIGHT] = [23, 17];
const MOST_CHARACTERS = 400;

function expression(text, marks) {
  const marked = (index) => marks.some(({ start, end }) => index >= start && index < end);
  const parts = [];
  [...text.slice(0, MOST_CHARACTERS)].forEach((character, index) => {
    if (parts.at(-1)?.marked === marked(index)) parts.at(-1).text += character;
    else parts.push({ marked: marked(index), text: character });
  });
  return parts.map((part) => h(part.marked ? "span.mistake" : "span", part.text));
}

export function countdown({ numbers, target }, { answer, marks }) {
  const unclaimed = (answer?.match(/\d+/g) ?? []).map(Number);
  function tile(number, index) {
    const used = unclaimed.includes(number) && unclaimed.splice(unclaimed.indexOf(number), 1);
    const x = index * (TILE + 2);
    return svg(
      used ? "g.changed" : "g.given",
      box(x, 0, TILE, HEIGHT, ".tile"),
      centred(number, x + TILE / 2, 5, ".ink"),
    );
  }
  return [
    h("p.caption", "reach"),
    h("div.display", pixelText(target)),
    drawing(numbers.length * (TILE + 2) - 2, HEIGHT, `Numbers: ${numbers.join(", ")}`, numbers.map(tile)),
    h("p.expression", answer ? expression(answer, marks) : "?"),
  ];
}
