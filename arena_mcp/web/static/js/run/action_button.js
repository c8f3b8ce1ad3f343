import { fill } from "../lib/dom.js";
import { button, failure } from "../lib/parts.js";

/** A button that is disabled while `act(button)` runs, and shows its error in the element `errors`. */
export function actionButton({ text, act, classes = "" }, errors) {
  async function onclick({ currentTarget: pressed }) {
    pressed.disabled = true;
    fill(errors);
    await act(pressed).catch((error) => fill(errors, failure(error)));
    pressed.disabled = false;
  }
  return button(text, onclick, classes);
}
