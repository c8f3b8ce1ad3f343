// Choosing challenges.

import { GAMES } from "../boards/index.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { call } from "../sources/http.js";
import { labelled } from "./fields.js";

export const BUNDLED = "bundled";

/** The challenges that agents can work on, without the arcade's games. */
export async function repairChallenges() {
  const { challenges } = await call("list_challenges");
  return challenges.filter((challenge) => !(challenge.id in GAMES));
}

export const byCollection = (challenges) => Map.groupBy(challenges, (challenge) => challenge.collection ?? BUNDLED);

export const findChallenge = (challenges, id) => challenges.find((each) => each.id.toLowerCase() === id.toLowerCase());
export const noSuchChallenge = (id) => `There is no challenge "${id}". It may have been deleted.`;

const deadLink = (text) => h("div.callout.warn", { role: "alert" }, h("p", text));

/** If the address names a challenge that cannot be used, it says so and selects nothing. */
export function challengePicker(label, challenges, preferred = "") {
  const linked = new URLSearchParams(location.search).get("challenge");
  const wanted = findChallenge(challenges, linked || preferred);
  const option = ({ id, title, runnable, missing }) =>
    h(
      "option",
      { value: id, selected: id === wanted?.id && runnable, disabled: !runnable },
      `${id} · ${runnable ? title : missing}`,
    );
  const groups = [...byCollection(challenges)].map(([name, members]) =>
    h("optgroup", { label: name }, members.map(option)),
  );
  const select = h("select", { required: true }, groups);
  const element = labelled(label, "Every lane gets an identical, isolated fork of it.", select);
  if (linked && !wanted?.runnable) {
    const notice = deadLink(wanted ? `"${linked}" cannot run here: ${wanted.missing}.` : noSuchChallenge(linked));
    select.prepend(h("option", { value: "" }, "Choose a challenge"));
    select.value = "";
    select.addEventListener("change", () => notice.remove());
    element.append(notice);
  }
  function write({ challenge = "" }) {
    const { id, runnable } = findChallenge(challenges, challenge) ?? {};
    if (runnable) select.value = id;
  }
  return { element, read: () => ({ challenge: select.value }), write };
}

/** Whether a request names a challenge that the picker offers, and has none of the arguments `others`. */
export const isPlainChoice = (challenges, values, others) =>
  findChallenge(challenges, values.challenge ?? "")?.runnable && !others.some((name) => name in values);

function collectionBoxes(name, members, ticked) {
  const boxes = members.map(({ id, runnable }) =>
    h("input.member", { type: "checkbox", value: id, disabled: !runnable, checked: runnable && ticked(id) }),
  );
  const usable = boxes.filter((box) => !box.disabled);
  // On input, so that the boxes are ticked before the form hears of the edit.
  const all = h("input", { type: "checkbox", oninput: () => usable.forEach((box) => (box.checked = all.checked)) });
  function onchange() {
    all.checked = usable.length > 0 && usable.every((box) => box.checked);
    all.indeterminate = !all.checked && usable.some((box) => box.checked);
  }
  onchange();
  const chip = ({ id, title, missing }, index) => h("label.chip", { title: missing ?? title }, boxes[index], id);
  return h(
    "div.collection",
    h("label.check", all, h("b", name), h("span.dim", count(members.length, "challenge"))),
    h("div.chips", { onchange }, members.map(chip)),
  );
}

/** A checkbox per challenge, grouped by collection, and one that selects a whole collection. */
export function challengeSet(challenges) {
  const [groups, list] = [byCollection(challenges), h("div.field")];
  const linked = new URLSearchParams(location.search).get("collection");
  const isGone = linked && !groups.has(linked);
  const isListed = (name) => groups.has(name.toLowerCase()) || Boolean(findChallenge(challenges, name));

  /** Names that are not in the catalog, such as the folders of an earlier run, get boxes of their own. */
  function write({ challenges: names = [] }) {
    const wanted = new Set(names.map((name) => name.toLowerCase()));
    const others = names.filter((name) => !isListed(name)).map((id) => ({ id, runnable: true }));
    const boxes = ([name, members]) =>
      collectionBoxes(name, members, (id) => wanted.has(name) || wanted.has(id.toLowerCase()));
    fill(list, [...groups].map(boxes), others.length > 0 && boxes(["not in the catalog", others]));
  }
  write({ challenges: linked && !isGone ? [linked] : [] });
  const element = h(
    "div.field",
    { role: "group", "aria-label": "Challenges" },
    h("div.caption", "Challenges"),
    isGone ? deadLink(`There is no collection "${linked}". It may have been deleted.`) : null,
    list,
  );
  const read = () => ({ challenges: [...list.querySelectorAll(".member:checked")].map((box) => box.value) });
  return { element, read, write };
}
