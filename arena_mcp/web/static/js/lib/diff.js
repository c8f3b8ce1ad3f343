// A unified diff, coloured and numbered.

import { h } from "./dom.js";
import { excerpt } from "./parts.js";

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const SIGNS = { "+": "added", "-": "removed" };
const NOISE = /^(index |--- |\+\+\+ )/;
const BINARY_DATA = /^GIT binary patch\n(?:(?:literal|delta) \d+\n(?:\S+\n)*\n?)+((?:#.*\n)*)/gm;

/** Encoded data tells a reader nothing. For text that is not UTF-8, its hunks follow it as comments. */
const readable = (patch) =>
  patch.replace(BINARY_DATA, (_, comments) => comments.replace(/^#/gm, "") || "Binary file\n");

/** Hunks are read by their counts, since a removed line of `-- text` looks just like a file's header. */
function* classify(lines) {
  let [before, after, oldLeft, newLeft] = [0, 0, 0, 0];
  for (const text of lines) {
    const hunk = HUNK.exec(text);
    if (hunk) {
      [before, oldLeft, after, newLeft] = hunk.slice(1).map((number) => Number(number ?? 1));
      yield { kind: "hunk", text };
    } else if ((oldLeft > 0 || newLeft > 0) && !text.startsWith("\\")) {
      const kind = SIGNS[text[0]] ?? "same";
      yield { kind, text, number: kind === "removed" ? before : after };
      if (kind !== "added") [before, oldLeft] = [before + 1, oldLeft - 1];
      if (kind !== "removed") [after, newLeft] = [after + 1, newLeft - 1];
    } else if (text.startsWith("diff --git ")) {
      yield { kind: "file", text: text.replace(/^diff --git a\/(.*) b\/\1$/, "$1") };
    } else if (!NOISE.test(text)) {
      yield { kind: "hunk", text };
    }
  }
}

export function diffView(patch, lines = 60) {
  const row = ({ kind, text, number }) => h(`span.row.${kind}`, { "data-number": number }, text.replace(/\r$/, ""));
  return excerpt(readable(patch), { lines, classes: ".diff", draw: (part) => [...classify(part)].map(row) });
}

export function diffSize(patch) {
  const size = { added: 0, removed: 0 };
  for (const { kind } of classify(readable(patch).split("\n"))) if (kind in size) size[kind] += 1;
  return h("span.size", h("span.good", `+${size.added}`), " ", h("span.bad", `−${size.removed}`));
}
