// The timeline: scrub on it, and drag the onsets' flags. Each frame has a cell of equal width.

import { drawCurve, drawFilmstrip } from "./backdrop.js";
import { byId, clamp, element } from "./dom.js";
import { mark } from "./labelling.js";
import { goTo, select } from "./moving.js";
import { length, reachedOnsets, state, update, watch } from "./state.js";

const LANE_HEIGHT = 20;
const FLAG_REACH = 160; // From the top of the track to the curve's baseline.
const LEAST_DRAG = 3; // Pixels. A click with an unsteady hand moves nothing.

const track = byId("track");
let grip = null;

function percent(frame) {
  return `${100 * frame / length()}%`;
}

function coloured(made, onset) {
  made.classList.add(onset.kind);
  made.style.setProperty("--colour", onset.colour);
  made.style.left = percent(onset.frame);
  return made;
}

function drawFlags() {
  const reached = reachedOnsets();
  const flags = reached.map((onset) => {
    const flag = element("div", { className: "flag" }, element("span", {}, onset.name));
    flag.dataset.stage = onset.stage;
    flag.classList.toggle("selected", onset.stage === state.selected);
    return coloured(flag, onset);
  });
  byId("flags").replaceChildren(...flags);
  stagger(flags);
  byId("band").replaceChildren(...reached.map((onset, place) => {
    const span = coloured(element("div"), onset);
    span.style.width = percent((reached[place + 1]?.frame ?? length()) - onset.frame);
    return span;
  }));
}

/** A flag goes up a lane where it would cover the one before. */
function stagger(flags) {
  const ends = [-Infinity, -Infinity];
  for (const flag of flags) {
    const width = flag.firstChild.offsetWidth;
    const isLeftward = flag.offsetLeft + width > track.clientWidth;
    const left = flag.offsetLeft - (isLeftward ? width : 0);
    const lane = left > ends[0] || ends[0] <= ends[1] ? 0 : 1;
    ends[lane] = left + width + 2;
    const top = lane ? 0 : LANE_HEIGHT;
    flag.classList.toggle("leftward", isLeftward);
    flag.style.top = `${top}px`;
    flag.style.setProperty("--reach", `${FLAG_REACH - top}px`);
  }
}

function drawPlayhead() {
  Object.assign(byId("playhead").style, { left: percent(state.frame), width: percent(1) });
}

function scrub(event) {
  const { left, width } = track.getBoundingClientRect();
  goTo(Math.floor((event.clientX - left) / width * length()));
}

/** The flag stops at the neighbours that the user has marked. */
function drag(event) {
  const pixels = event.clientX - grip.x;
  if (!state.dragged && Math.abs(pixels) < LEAST_DRAG) return;
  const frames = state.sequence.marks.map((one) => one?.frame ?? null);
  const earliest = frames.slice(0, grip.stage).findLast((frame) => frame !== null) ?? 0;
  const latest = frames.slice(grip.stage + 1).find((frame) => frame !== null) ?? length() - 1;
  const moved = Math.round(pixels / track.clientWidth * length());
  const frame = clamp(grip.frame + moved, earliest, latest);
  update({ dragged: { stage: grip.stage, frame }, frame, playing: false });
}

function press(event) {
  if (event.button !== 0) return;
  track.setPointerCapture(event.pointerId);
  const flag = event.target.closest(".flag");
  if (!flag) return scrub(event);
  select(Number(flag.dataset.stage));
  grip = { stage: state.selected, frame: state.frame, x: event.clientX };
}

function release(event) {
  const { dragged } = state;
  if (grip && dragged && dragged.frame !== grip.frame && event.type === "pointerup") {
    mark(dragged.stage, dragged.frame);
  } else if (grip) {
    update({ dragged: null });
  }
  grip = null;
}

function drawAll() {
  drawFilmstrip();
  drawCurve();
  drawFlags();
}

export function startTimeline() {
  watch(["sequence"], drawAll);
  watch(["selected", "dragged"], drawFlags);
  watch(["sequence", "frame"], drawPlayhead);
  new ResizeObserver(() => state.sequence && drawAll()).observe(track);
  track.onpointerdown = press;
  track.onpointermove = (event) => {
    if (track.hasPointerCapture(event.pointerId)) (grip ? drag : scrub)(event);
  };
  track.onpointerup = release;
  track.onpointercancel = release;
}
