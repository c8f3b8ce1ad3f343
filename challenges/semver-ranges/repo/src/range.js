import { order, parse } from "./version.js";

const HOLDS = {
  "=": (result) => result === 0,
  "<": (result) => result < 0,
  "<=": (result) => result <= 0,
  ">": (result) => result > 0,
  ">=": (result) => result >= 0,
};

export function parseRange(text) {
  return text.split("||").map((alternative) => alternative.trim().split(/\s+/).flatMap(parseTerm));
}

export function includes(range, version) {
  if (version.prerelease.length && !range.flat().some(({ bound }) => bound.prerelease.length)) return false;
  return range.some((terms) => terms.every(({ operator, bound }) => HOLDS[operator](order(version, bound))));
}

function parseTerm(text) {
  const [, operator = "=", rest] = text.match(/^(<=|>=|[<>=~^])?(.*)$/);
  const bound = parse(rest);
  if (operator in HOLDS) return [{ operator, bound }];
  const position = operator === "~" ? 1 : 0;
  return [
    { operator: ">=", bound },
    { operator: "<", bound: bump(bound, position) },
  ];
}

function bump({ numbers }, position) {
  return { numbers: numbers.map((n, i) => (i < position ? n : i === position ? n + 1 : 0)), prerelease: [] };
}
