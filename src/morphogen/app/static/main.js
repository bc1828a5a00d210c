import { editNames, startDialogs } from "./dialogs.js";
import { toast } from "./dom.js";
import { startKeys } from "./keys.js";
import { startPanel } from "./panel.js";
import { startQueue } from "./queue.js";
import { address, poll, request, show } from "./server.js";
import { state } from "./state.js";
import { startTimeline } from "./timeline.js";
import { startViewer } from "./viewer.js";

/** After a reload, the sequence that was open. */
async function firstView() {
  const index = location.hash.match(/^#(\d+)$/)?.[1];
  const same = index && await request(address("/open", index), {}).catch(() => null);
  return same || request("api/next");
}

function report(error) {
  if (state.connected) toast(error.message);
}

startViewer();
startTimeline();
startPanel();
startQueue();
startDialogs();
startKeys();
addEventListener("beforeunload", (event) => state.saving === "busy" && event.preventDefault());

firstView().then((view) => {
  show(view);
  if (!view.overview.stages.length && !view.overview.grades.length) editNames();
  poll(report);
}, (error) => toast(error.message));
