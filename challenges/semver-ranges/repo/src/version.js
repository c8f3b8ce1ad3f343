export function parse(text) {
  const [core, prerelease] = text.split("+")[0].split("-");
  if (!/^\d+\.\d+\.\d+$/.test(core)) throw new TypeError(`${text} is not a version`);
  return { numbers: core.split(".").map(Number), prerelease: prerelease ? prerelease.split(".") : [] };
}

export function order(a, b) {
  return orderLists(a.numbers, b.numbers, orderValues) || orderPrereleases(a.prerelease, b.prerelease);
}

function orderPrereleases(a, b) {
  if (!a.length || !b.length) return orderValues(b.length, a.length);
  return orderLists(a, b, orderIdentifiers);
}

function orderIdentifiers(a, b) {
  const [x, y] = [Number(a), Number(b)];
  return Number.isNaN(x) || Number.isNaN(y) ? Math.sign(a.localeCompare(b)) : orderValues(x, y);
}

function orderLists(a, b, orderItems) {
  for (let i = 0; i < Math.min(a.length, b.length); i++) {
    const result = orderItems(a[i], b[i]);
    if (result) return result;
  }
  return orderValues(a.length, b.length);
}

function orderValues(a, b) {
  return a < b ? -1 : a > b ? 1 : 0;
}
