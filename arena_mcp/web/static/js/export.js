// The one-file export: a run page with its events embedded.

import { fill } from "./lib/dom.js";
import { pageHeader } from "./lib/header.js";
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

document.body.prepend(pageHeader("A recorded run. This file works offline."));
fill(document.getElementById("main"), runPage(source));
