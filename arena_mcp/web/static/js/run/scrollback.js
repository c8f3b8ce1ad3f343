// The end of a growing list. Only the newest entries are in the page, which keeps any length of run responsive.

import { h, setText, sync } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button } from "../lib/parts.js";

const WINDOW = 120;
const NEAR_END_PX = 24;

export function scrollback(label, keyOf, draw) {
  let items = [];
  let drawn = "";
  /** Null while it follows the end. Otherwise, the range that the reader has scrolled to. */
  let held = null;
  let lastTop = 0;
  const list = h("div.entries");
  const earlier = button("", showEarlier, ".more");
  const newest = button("↓ Newest", () => hold(null), ".newest");
  const view = h("div.screen", { tabindex: 0, role: "group", "aria-label": label, onscroll }, earlier, list);

  const range = () => held ?? { from: Math.max(items.length - WINDOW, 0), to: items.length };

  function onscroll() {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
    if (!held && !atEnd && view.scrollTop < lastTop) hold(range());
    else if (held && atEnd) hold(items.length - held.to > WINDOW ? { ...held, to: held.to + WINDOW } : null);
    lastTop = view.scrollTop;
  }

  function showEarlier() {
    const fromEnd = view.scrollHeight - view.scrollTop;
    hold({ from: Math.max(range().from - WINDOW, 0), to: range().to });
    view.scrollTop = view.scrollHeight - fromEnd;
  }

  function hold(place) {
    held = place;
    update(items);
  }

  function update(latest) {
    if (latest !== items && held?.to > latest.length) held = null;
    items = latest;
    const { from, to } = range();
    const shown = items.slice(from, to);
    earlier.hidden = from === 0;
    newest.hidden = !held;
    const keys = `${Boolean(held)} ${shown.map(keyOf)}`;
    if (keys === drawn) return;
    drawn = keys;
    setText(earlier, count(from, "earlier line"));
    sync(list, shown, keyOf, draw);
    pin();
  }

  function pin() {
    if (held) return;
    view.scrollTop = view.scrollHeight;
    lastTop = view.scrollTop;
  }

  new ResizeObserver(pin).observe(list);
  // Stop following the end when the reader opens an entry.
  list.addEventListener("click", (event) => event.target.closest("summary, button") && hold(range()), true);

  return { element: h("div.scrollback", view, newest), update };
}
