import { h } from "../lib/dom.js";
import { tinted } from "../lib/parts.js";
import { pixelIcon } from "../lib/pixels.js";

export function logicGrid({ houses, categories, clues }, { answer, marks }) {
  const street = Array.from({ length: houses }, (_, house) => house);
  const heading = (house) => h("th", { scope: "col", ...tinted(house) }, pixelIcon("house"), house + 1);
  function cell(category, house) {
    const marked = marks.some((mark) => mark.category === category && mark.house === house);
    return h(marked ? "td.mistake" : "td", answer?.[category]?.[house] ?? "?");
  }
  const row = ([category, values]) =>
    h(
      "tr",
      h("th", { scope: "row", title: values.join(", ") }, category),
      street.map((house) => cell(category, house)),
    );
  const clue = (text, index) => h(marks.some((mark) => mark.clue === index) ? "li.mistake" : "li", text);
  return [
    h("table.street", h("tr", h("td"), street.map(heading)), Object.entries(categories).map(row)),
    h("ol.clues", clues.map(clue)),
  ];
}
