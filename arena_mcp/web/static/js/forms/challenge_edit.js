// Editing a challenge's title and statement.

import { fill, h } from "../lib/dom.js";
import { button, failure } from "../lib/parts.js";
import { inPageWords } from "../lib/wording.js";
import { call } from "../sources/http.js";
import { labelled } from "./fields.js";

const LABELS = { instructions: "Statement" };
const ADVICE =
  "Describe the symptoms and the expected behaviour, not the fix. " +
  "Results on the old statement will not count towards the new one.";

/** A refused edit stays in the form, with the reason below it. */
export function editForm(challenge, { onSaved, onCancel }) {
  const inputs = {
    title: h("input", { required: true, autocomplete: "off" }),
    instructions: h("textarea", { required: true, rows: 16 }),
  };
  for (const [name, input] of Object.entries(inputs)) input.value = challenge[name];
  const read = () => Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]);
  // Read back, because a browser changes line endings, which must not count as an edit.
  const before = Object.fromEntries(read());
  const [errors, save] = [h("div"), h("button.primary", "Save")];

  async function submit() {
    const changed = read().filter(([name, value]) => value !== before[name]);
    if (changed.some(([, value]) => !value)) throw new Error("The title and the statement cannot be blank.");
    if (!changed.length) return onCancel();
    onSaved(await call("update_challenge", { challenge: challenge.id, ...Object.fromEntries(changed) }));
  }

  async function onsubmit(event) {
    event.preventDefault();
    save.disabled = true;
    fill(errors);
    await submit().catch((error) => fill(errors, failure({ message: inPageWords(error.message, LABELS) })));
    save.disabled = false;
  }
  return h(
    "form.padded.stack",
    { onsubmit },
    labelled("Title", null, inputs.title),
    labelled(LABELS.instructions, null, inputs.instructions, h("small", ADVICE)),
    errors,
    h("div.actions", save, button("Cancel", onCancel)),
  );
}
