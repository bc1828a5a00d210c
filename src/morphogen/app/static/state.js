// What the page shows. Labels change here only when the server says that they are saved.

export const state = {
  overview: null,
  sequence: null,
  frame: 0,
  selected: 0, // The stage that M, N and Backspace act on.
  dragged: null, // { stage, frame } while a flag is in the hand.
  playing: false,
  levels: { black: 0, white: 1 },
  saving: "saved", // Or "busy", or "failed".
  connected: true,
};

const watchers = [];

/** Call `render` whenever one of these parts of the state changes. */
export function watch(parts, render) {
  watchers.push({ parts, render });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((part) => state[part] !== changes[part]);
  Object.assign(state, changes);
  if (!state.sequence) return;
  for (const { parts, render } of watchers) {
    if (parts.some((part) => changed.includes(part))) render();
  }
}

export function length() {
  return state.sequence.times.length;
}

/** Each stage's onset as it is shown. Its kind is placed, accepted, proposed or open. */
export function onsets() {
  const { marks, proposal } = state.sequence;
  const { stages } = state.overview;
  return stages.map((name, stage) => {
    const hue = 205 - 260 * stage / Math.max(stages.length - 1, 4);
    const onset = { stage, name, colour: `oklch(0.78 0.13 ${hue + 40})` };
    if (state.dragged?.stage === stage) {
      return { ...onset, frame: state.dragged.frame, kind: "placed" };
    }
    if (marks[stage]) return { ...onset, frame: marks[stage].frame, kind: marks[stage].origin };
    if (proposal) return { ...onset, frame: proposal[stage], kind: "proposed" };
    return { ...onset, frame: null, kind: "open" };
  });
}

export function reachedOnsets() {
  return onsets().filter((onset) => onset.frame !== null);
}

export function timeText(frame) {
  const { times } = state.sequence;
  if (state.overview.unit !== "hours") return `frame ${times[frame]}`;
  const interval = (times.at(-1) - times[0]) / Math.max(times.length - 1, 1) || 1;
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(interval)), 1), 6);
  return `${times[frame].toFixed(times.every(Number.isInteger) ? 0 : decimals)} h`;
}
