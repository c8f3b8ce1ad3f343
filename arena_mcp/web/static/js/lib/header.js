import { h } from "./dom.js";
import { drawing, letters } from "./pixels.js";

/** The bar across the top. `home` is the logo's link, if it has one. */
export function pageHeader(content, home) {
  const logo = drawing(
    44,
    7,
    "Arena",
    letters(">", 0, 0, ".first"),
    letters(">", 4, 0, ".second"),
    letters("ARENA", 13, 0),
  );
  const rest = content instanceof Node ? content : h("p.dim", content);
  return h("header.page-header", h(home ? "a.logo" : "span.logo", { href: home }, logo), rest);
}
