import { includes, parseRange } from "./range.js";
import { order, parse } from "./version.js";

export function compare(a, b) {
  return order(parse(a), parse(b));
}

export function satisfies(version, range) {
  return includes(parseRange(range), parse(version));
}

export function newest(versions, range) {
  return [...versions].sort(compare).findLast((version) => satisfies(version, range)) ?? null;
}
