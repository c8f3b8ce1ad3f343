// The one-file export: a run that brings its own events.

import { fill } from "./lib/dom.js";
import { masthead } from "./lib/masthead.js";
import { runPage } from "./run/page.js";

const { status, report, events } = JSON.parse(document.getElementById("data").textContent);

const source = {
  status: async () => status,
  report: async () => report,
  async follow({ lane, types }, { receive }) {
    const wanted = (event) => (!lane || event.lane === lane) && (!types || types.includes(event.type));
    receive(events.filter(wanted), { loaded: true, done: true });
  },
};

document.body.prepend(masthead("A recording. It needs no server."));
fill(document.getElementById("main"), runPage(source));
