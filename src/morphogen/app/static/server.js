// Requests go one at a time, so that fast keys are saved in the order in which they were pressed.

import { state, update } from "./state.js";

const POLL_MILLISECONDS = 700;
const EAGER_POLL_MILLISECONDS = 120; // While a proposal is on its way.

let last = Promise.resolve();

export function inTurn(task) {
  const result = last.then(task);
  last = result.catch(() => {});
  return result;
}

export function address(rest = "", index = state.sequence.index) {
  return `api/sequences/${index}${rest}`;
}

/** The answer's JSON, or null if it is empty. A refusal throws, with the server's reason. */
export async function request(url, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(url, options).catch(() => null);
  const connected = response !== null && response.status !== 403; // 403 is a later sitting.
  update({ connected });
  if (!connected) throw new Error("Morphogen has stopped.");
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

export function show({ overview, sequence }) {
  const isOther = sequence.index !== state.sequence?.index;
  const place = isOther ? { frame: 0, selected: 0, playing: false, dragged: null } : {};
  const selected = Math.max(0, Math.min(state.selected, overview.stages.length - 1));
  update({ overview, sequence, selected, ...place });
  if (isOther) history.replaceState(null, "", `#${sequence.index}`);
}

/** Keep up with the model, with other tabs, and with edits of the table itself. */
export function poll(onError) {
  let waited = 0;
  let isAsking = false;
  setInterval(async () => {
    waited += EAGER_POLL_MILLISECONDS;
    if (isAsking || (waited < POLL_MILLISECONDS && !state.overview.model.isLearning)) return;
    isAsking = true;
    await inTurn(async () => {
      const view = await request(address(`?version=${state.overview.version}`));
      if (view) show(view);
    }).catch(onError);
    isAsking = false;
    waited = 0;
  }, EAGER_POLL_MILLISECONDS);
}
