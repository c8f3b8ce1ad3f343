import { raceControl } from "../run/control.js";
import { lanesAtWork } from "./race.js";
export function audit() {
  return { view: lanesAtWork(raceControl()) };
}
