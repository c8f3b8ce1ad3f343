// The MCP App: the live board of the run that the chat just started.

import { fill } from "./lib/dom.js";
import { empty, failure, loading } from "./lib/parts.js";
import { hasEnded } from "./run/fold.js";
import { runPage } from "./run/page.js";
import { ask, callTool, connect, hostSource, unwrap } from "./sources/host.js";

const main = document.getElementById("main");
let shownRun = null;

async function show(result) {
  const { run_id } = unwrap(result);
  const { openLinks } = await capabilities;
  if (run_id === shownRun) return;
  shownRun = run_id;
  const actions = ({ state, dashboard_url: url }, action) => [
    openLinks && url && action({ text: "Open dashboard", act: () => ask("ui/open-link", { url }) }),
    !hasEnded(state) && action({ text: "Cancel", classes: ".danger", act: () => callTool("cancel_race", { run_id }) }),
  ];
  fill(main, runPage(hostSource(run_id), actions));
}

const showError = (error) => fill(main, failure(error));

document.body.classList.add("in-chat");
fill(main, loading("Waiting for the run to start"));
const capabilities = connect({
  "ui/notifications/tool-result": (result) => show(result).catch(showError),
  "ui/notifications/tool-cancelled": () => fill(main, empty("Nothing to show", "The call was cancelled.")),
});
capabilities.catch(showError);
