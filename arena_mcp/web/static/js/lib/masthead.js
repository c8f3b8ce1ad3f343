import { h } from "./dom.js";
import { drawing, letters } from "./pixels.js";

/** The bar across the top. `home` is where the name leads, if anywhere. */
export function masthead(content, home) {
  const logo = drawing(
    44,
    7,
    "Arena",
    letters(">", 0, 0, ".first"),
    letters(">", 4, 0, ".second"),
    letters("ARENA", 13, 0),
  );
  const rest = content instanceof Node ? content : h("p.dim", content);
  return h("header.masthead", h(home ? "a.logo" : "span.logo", { href: home }, logo), rest);
}
