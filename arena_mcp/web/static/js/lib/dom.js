// Building the page. Strings only ever become text nodes, so nothing that a model or a user wrote can become markup.

const COLOUR_CODES = /\x1b\[[0-9;]*m/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Escapes the characters that would hide or reorder text. */
function printable(value) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return String(value).replaceAll("\r\n", "\n").replace(COLOUR_CODES, "").replace(CONTROLS, escape);
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

const LONG_NAME = /(\S{20,})/;
const AFTER_SEPARATOR = /(?<=[/:@+_])(?![/:@+_])/;
const MAX_BREAKABLE = 2000;
const VERBATIM = "pre, .row, option, textarea";

/** Browsers break a line after a hyphen, but not between the parts of `agent+option@provider:model` or of a path. */
function breakable(text) {
  if (text.length > MAX_BREAKABLE || !LONG_NAME.test(text)) return text;
  const span = document.createElement("span");
  text.split(LONG_NAME).forEach((piece, index) => {
    const [first, ...rest] = index % 2 ? piece.split(AFTER_SEPARATOR) : [piece];
    span.append(first, ...rest.flatMap((part) => [document.createElement("wbr"), part]));
  });
  return span.childElementCount ? span : text;
}

function nodes(parent, children) {
  const wraps = parent instanceof HTMLElement && !parent.matches(VERBATIM);
  return children
    .flat(Infinity)
    .filter(isGiven)
    .map((child) => (child instanceof Node ? child : wraps ? breakable(printable(child)) : printable(child)));
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isGiven(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, css]) => element.style.setProperty(key, css));
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  return fill(element, rest);
}

/** h("a.big.quiet", { href }, "text", child), where the attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const node of nodes(element, children)) fragment.append(node);
  element.replaceChildren(fragment);
  return element;
}

export function setText(element, value) {
  const text = printable(value);
  if (element.textContent !== text) element.textContent = text;
}

const keys = new WeakMap();

/** Draws an element's content again only when `key` has changed, which keeps focus, selection and scroll. */
export function redraw(element, key, draw) {
  if (keys.has(element) && keys.get(element) === key) return;
  keys.set(element, key);
  fill(element, draw());
}

const rows = new WeakMap();

/** Makes an element's children match `items`, drawing only those whose key is new. */
export function sync(element, items, keyOf, draw) {
  const before = rows.get(element) ?? new Map();
  const after = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? draw(item)]));
  for (const [key, node] of before) if (!after.has(key)) node.remove();
  let next = element.firstChild;
  for (const node of after.values()) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  rows.set(element, after);
}

/** A link to another site. Addresses come from models and search results, so only http and https are linked. */
export function outsideLink(url, text = url) {
  if (!/^https?:\/\//i.test(url)) return h("span", text);
  return h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text);
}
