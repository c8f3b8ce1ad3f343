// Filters that are stored in the URL, so that a filtered page can be reloaded and shared.

import { labelled } from "../forms/fields.js";
import { h } from "../lib/dom.js";

/** `kinds` maps each value of `kind` to its name; `texts` does so for the other arguments. */
export function filters(kinds, texts) {
  const query = new URLSearchParams(location.search);
  const option = ([value, name]) => h("option", { value, selected: value === query.get("kind") }, name);
  const kind = h("select", { name: "kind" }, Object.entries(kinds).map(option));
  const text = ([name, label]) =>
    labelled(label, null, h("input", { name, value: query.get(name), placeholder: "part of a name" }));
  const read = () => [...new FormData(element)].filter(([, value]) => value.trim());
  function onsubmit(event) {
    event.preventDefault();
    location.search = new URLSearchParams(read());
  }
  const element = h(
    "form.filters",
    { onsubmit },
    labelled("Kind", null, kind),
    Object.entries(texts).map(text),
    h("button", "Filter"),
  );
  return { element, chosen: Object.fromEntries(read()) };
}
