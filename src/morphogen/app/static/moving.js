// Moving through the open sequence.

import { clamp } from "./dom.js";
import { length, onsets, state, update } from "./state.js";

const PEAKS_PER_STAGE = 3; // Leaves room for false alarms, and still passes over the noise.
const FRAMES_PER_NEIGHBOUR = 80; // In a long recording, one event spreads over several frames.

export function goTo(frame) {
  update({ frame: clamp(frame, 0, length() - 1), playing: false });
}

export function step(frames) {
  goTo(state.frame + frames);
}

export function togglePlay() {
  const startsOver = !state.playing && state.frame === length() - 1;
  update({ playing: !state.playing, frame: startsOver ? 0 : state.frame });
}

/** Select a stage, and show its onset if it has one. */
export function select(stage) {
  const onset = onsets()[stage];
  if (!onset) return;
  update({ selected: stage });
  if (onset.frame !== null) goTo(onset.frame);
}

/** The first press shows the selected stage's own onset, so that none is passed unseen. */
export function selectNeighbour(direction) {
  const own = onsets()[state.selected]?.frame ?? state.frame;
  const isAhead = Math.sign(own - state.frame) === direction && state.frame === 0;
  select(state.selected + (isAhead ? 0 : direction));
}

export function goToPeak(direction) {
  const ahead = peaks().filter((frame) => Math.sign(frame - state.frame) === direction);
  if (ahead.length) goTo(direction > 0 ? Math.min(...ahead) : Math.max(...ahead));
}

/** The frames that differ most from the one before. */
function peaks() {
  const { change } = state.sequence;
  const reach = Math.ceil(change.length / FRAMES_PER_NEIGHBOUR);
  const isHighest = (frame) =>
    change[frame] === Math.max(...change.slice(Math.max(frame - reach, 0), frame + reach + 1));
  return [...change.keys()]
    .filter((frame) => frame > 0 && isHighest(frame))
    .sort((a, b) => change[b] - change[a])
    .slice(0, PEAKS_PER_STAGE * Math.max(state.overview.stages.length, 2));
}
