// The large picture, with its zoom, contrast and playing.

import { byId, clamp, surface, toast } from "./dom.js";
import { togglePlay } from "./moving.js";
import { fetchAhead, frameAddress, picture } from "./pictures.js";
import { address, request } from "./server.js";
import { length, reachedOnsets, state, timeText, update, watch } from "./state.js";

export const ZOOM_STEP = 1.4;
const MOST_ZOOM = 40;
const SHARP_FROM = 8; // At this scale, the user is looking at single pixels.
const LEAST_WINDOW = 0.004;
const SECONDS_TO_PLAY = 15;
const FRAME_RATES = [4, 25];

const canvas = byId("picture");
const view = { zoom: 1, x: 0, y: 0 }; // The picture's centre, in pixels from the canvas's.
let shown = { url: "", bitmap: null };
let isLoading = false;

export function zoomBy(factor, x = 0, y = 0) {
  const zoom = clamp(view.zoom * factor, 1, MOST_ZOOM);
  const growth = zoom / view.zoom;
  Object.assign(view, { zoom, x: x + (view.x - x) * growth, y: y + (view.y - y) * growth });
  draw();
}

export function panBy(x, y) {
  view.x += x;
  view.y += y;
  draw();
}

export function resetView() {
  zoomBy(1 / view.zoom);
  setLevels(0, 1);
}

function setLevels(black, white) {
  update({ levels: { black, white: Math.max(white, black + LEAST_WINDOW) } });
}

/** Narrow the range between black and white, or widen it. */
export function contrastBy(factor) {
  const { black, white } = state.levels;
  const middle = (black + white) / 2;
  setLevels(middle - (middle - black) / factor, middle + (white - middle) / factor);
}

export function autoLevels() {
  request(address(`/levels/${state.frame}`))
    .then(([black, white]) => setLevels(black, white), (error) => toast(error.message));
}

function draw() {
  const { context, width, height } = surface(canvas);
  const { bitmap } = shown;
  if (!bitmap) return;
  const scale = view.zoom * Math.min(width / bitmap.width, height / bitmap.height);
  const wide = bitmap.width * scale;
  const high = bitmap.height * scale;
  const slackX = Math.max(0, wide - width) / 2;
  const slackY = Math.max(0, high - height) / 2;
  view.x = clamp(view.x, -slackX, slackX);
  view.y = clamp(view.y, -slackY, slackY);
  context.imageSmoothingEnabled = scale < SHARP_FROM || view.zoom === 1;
  context.imageSmoothingQuality = scale < 1 ? "medium" : "low";
  context.drawImage(bitmap, (width - wide) / 2 + view.x, (height - high) / 2 + view.y, wide, high);
  byId("zoom").textContent = `${Math.round(scale * 100)}%`;
}

/** One frame at a time, so that scrubbing skips frames and never falls behind. */
async function catchUp() {
  if (isLoading) return;
  isLoading = true;
  while (shown.url !== frameAddress()) {
    const url = frameAddress();
    const { frame } = state;
    shown = { url, bitmap: await picture(url) };
    draw();
    canvas.dataset.frame = frame;
    byId("trouble").textContent = "This frame cannot be read.";
    byId("trouble").hidden = Boolean(shown.bitmap) || !state.connected;
  }
  isLoading = false;
  fetchAhead();
}

let player;

function play() {
  byId("play").textContent = state.playing ? "Pause" : "Play";
  clearInterval(player);
  if (!state.playing) return;
  player = setInterval(() => {
    if (state.frame === length() - 1) update({ playing: false });
    else if (!isLoading) update({ frame: state.frame + 1 });
  }, 1000 / clamp(length() / SECONDS_TO_PLAY, ...FRAME_RATES));
}

function caption() {
  const { name, facts, excluded } = state.sequence;
  byId("name").textContent = name;
  byId("facts").textContent = Object.entries(facts).map((fact) => fact.join(": ")).join("\n");
  byId("position").textContent = `${timeText(state.frame)}  ·  ${state.frame + 1} of ${length()}`;
  const current = reachedOnsets().findLast((onset) => onset.frame <= state.frame);
  const isProposed = !excluded && current?.kind === "proposed";
  const badge = byId("badge");
  badge.hidden = !current && !excluded;
  badge.className = isProposed ? "proposed" : "";
  badge.textContent = excluded ? "Excluded" : `${current?.name}${isProposed ? "?" : ""}`;
  badge.style.setProperty("--colour", excluded ? "var(--bad)" : current?.colour);
}

function sliders() {
  byId("black").value = state.levels.black;
  byId("white").value = state.levels.white;
}

export function startViewer() {
  watch(["sequence", "frame", "levels"], catchUp);
  watch(["sequence", "frame", "dragged"], caption);
  watch(["levels"], sliders);
  watch(["playing"], play);
  sliders();
  new ResizeObserver(draw).observe(canvas);
  byId("play").onclick = togglePlay;
  byId("auto").onclick = autoLevels;
  byId("zoom").onclick = resetView;
  byId("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
  for (const slider of [byId("black"), byId("white")]) {
    slider.oninput = () => setLevels(byId("black").valueAsNumber, byId("white").valueAsNumber);
    slider.onpointerup = () => slider.blur(); // The arrow keys go back to the frames.
  }
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const x = event.offsetX - canvas.clientWidth / 2;
    const y = event.offsetY - canvas.clientHeight / 2;
    zoomBy(ZOOM_STEP ** clamp(-event.deltaY / 100, -1, 1), x, y);
  }, { passive: false });
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && panBy(event.movementX, event.movementY);
}
