// The filmstrip and the curve of change, under the timeline's flags.

import { byId, clamp, surface } from "./dom.js";
import { picture } from "./pictures.js";
import { address } from "./server.js";
import { length, state, timeText } from "./state.js";

const MOST_THUMBNAILS = 64;
const AXIS_HEIGHT = 20;
const TICK_SPACING = 120;
const HIGHEST = 8; // Times the median. One jolt of the dish must not flatten the divisions.
const PIXELS_COLOUR = "#7f8da3";
const LASTING_COLOUR = "#5aa9ff";
const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;

export async function drawFilmstrip() {
  const canvas = byId("filmstrip");
  const fitting = Math.ceil(canvas.clientWidth / canvas.clientHeight);
  const count = clamp(fitting, 1, Math.min(length(), MOST_THUMBNAILS));
  const { index } = state.sequence;
  const strip = await picture(address(`/filmstrip/${count}`));
  if (index !== state.sequence.index) return;
  const { context, width, height } = surface(canvas);
  if (!strip) return;
  const cell = width / count;
  const side = Math.min(cell - 1, height);
  const source = strip.height;
  for (let place = 0; place < count; place++) {
    const left = place * cell + (cell - side) / 2;
    context.drawImage(
      strip,
      place * source,
      0,
      source,
      source,
      left,
      (height - side) / 2,
      side,
      side,
    );
  }
}

/** Values from 0 to 1, with the quietest step at 0. The first frame has no change. */
function heights(values) {
  const sorted = values.slice(1).sort((a, b) => a - b);
  const floor = 0.8 * sorted[0];
  const median = sorted[sorted.length >> 1];
  const top = sorted.at(-1);
  const knee = HIGHEST * (median - floor) || top || 1;
  const squashed = (value) => Math.log1p(Math.max(value - floor, 0) / knee);
  return values.map((value) => squashed(value) / (squashed(top) || 1));
}

export function drawCurve() {
  const { context, width, height } = surface(byId("curve"));
  const { change, lastingChange } = state.sequence;
  const base = height - AXIS_HEIGHT;
  const room = base - 6;
  const cell = width / length();
  context.fillStyle = PIXELS_COLOUR;
  const bar = clamp(cell * 0.7, 1, 14);
  for (const [frame, value] of heights(change).entries()) {
    context.fillRect((frame + 0.5) * cell - bar / 2, base, bar, -value * room);
  }
  if (lastingChange) {
    context.beginPath();
    for (const [frame, value] of heights(lastingChange).entries()) {
      if (frame) context.lineTo((frame + 0.5) * cell, base - value * room);
    }
    context.strokeStyle = LASTING_COLOUR;
    context.lineWidth = 1.5;
    context.stroke();
  }
  context.font = FONT;
  drawAxis(context, width, base);
}

function drawAxis(context, width, base) {
  const legend = [["lasting change", LASTING_COLOUR], [
    "change from the frame before",
    PIXELS_COLOUR,
  ]];
  let right = width;
  context.textAlign = "right";
  for (const [text, colour] of state.sequence.lastingChange ? legend : legend.slice(1)) {
    context.fillStyle = colour;
    context.fillText(`■ ${text}`, right, base + 15);
    right -= context.measureText(`■ ${text}`).width + 14;
  }
  const cell = width / length();
  context.fillStyle = "#98a3b3";
  context.textAlign = "left";
  context.fillRect(0, base, width, 0.5);
  for (let frame = 0; frame < length(); frame += Math.ceil(TICK_SPACING / cell)) {
    const x = (frame + 0.5) * cell;
    if (x + context.measureText(timeText(frame)).width > right) break;
    context.fillRect(x, base, 1, 5);
    context.fillText(timeText(frame), x + 3, base + 15);
  }
}
