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
  const holds = ({ operator, bound }) => HOLDS[operator](order(version, bound));
  const invites = ({ bound }) => bound.prerelease.length && bound.numbers.join() === version.numbers.join();
  return range.some((terms) => terms.every(holds) && (!version.prerelease.length || terms.some(invites)));
}

function parseTerm(text) {
  const [, operator = "=", rest] = text.match(/^(<=|>=|[<>=~^])?(.*)$/);
  const bound = parse(rest);
  if (operator in HOLDS) return [{ operator, bound }];
  const position = operator === "~" ? 1 : bound.numbers.findIndex((n, i) => n > 0 || i === 2);
  return [
    { operator: ">=", bound },
    { operator: "<", bound: bump(bound, position) },
  ];
}

function bump({ numbers }, position) {
  return { numbers: numbers.map((n, i) => (i < position ? n : i === position ? n + 1 : 0)), prerelease: [] };
}
