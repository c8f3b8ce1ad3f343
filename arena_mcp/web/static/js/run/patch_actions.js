// The buttons that take a lane's patch: apply it to the folder that was raced, copy it, or download it.

import { fill, h, setText } from "../lib/dom.js";
import { button, sentence } from "../lib/parts.js";
import { actionButton } from "./action_button.js";

const MOST_FILES = 20;

/** Only the dashboard's source has `patches`, and only its owner's can apply one. */
export function patchActions({ patches }, { lane, patch, judgement }) {
  if (!patches || !patch) return null;
  const outcome = h("div");
  const action = (text, act, classes) => actionButton({ text, act, classes }, outcome);

  async function copy(pressed) {
    await navigator.clipboard.writeText(await patches.text(lane));
    setText(pressed, "Copied");
  }

  function showResult({ summary, files }, tone, ...rest) {
    const names = files.slice(0, MOST_FILES).map((file) => h("li", h("code", file)));
    const list = files.length > 0 && h("ul.files", names, files.length > MOST_FILES && h("li.dim", "…"));
    fill(outcome, h(`div.callout.${tone}`, { role: "status" }, h("p", sentence(summary)), list, rest));
  }

  async function ask() {
    const preview = await patches.preview(lane);
    if (!preview.files.length) return showResult(preview, "good");
    const confirm = action("Write these files", async () => showResult(await patches.apply(lane), "good"), ".good");
    const decline = button("Not now", () => (fill(outcome), apply.focus()));
    showResult(preview, "warn", h("div.actions", confirm, decline));
    decline.focus();
  }

  const apply = action("Apply to folder", ask, ".good");
  apply.hidden = true;
  const wasJudged = judgement.verdict !== "unscored" || !judgement.failure;
  if (wasJudged && judgement.verdict !== "suspect") {
    patches.folder?.().then(
      (folder) => Object.assign(apply, { hidden: !folder, title: folder }),
      () => {},
    );
  }
  const download = action("Download patch", () => patches.download(lane));
  const buttons = h("div.actions", apply, navigator.clipboard && action("Copy patch", copy), download);
  return h("div.padded.stack.patch-actions", buttons, outcome);
}
