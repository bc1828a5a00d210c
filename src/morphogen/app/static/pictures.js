// Frames, fetched ahead of the user so that a step never waits for the server.

import { address } from "./server.js";
import { length, state } from "./state.js";

const AHEAD = [1, -1, 2, 3, -2, 4, 5, 6, -3, 7, 8, 10, -10];
const KEPT_PIXELS = 100e6; // About 400 MB once decoded.
const MOST_KEPT = 600;

const kept = new Map(); // By address, with the longest unused first.
let isFetchingAhead = false;

export function frameAddress(frame = state.frame) {
  const { black, white } = state.levels;
  const levels = `black=${black.toFixed(4)}&white=${white.toFixed(4)}`;
  // The last part only keeps the small frames of the first seconds from being used again.
  return address(`/frames/${frame}?${levels}&sharp=${state.overview.fullSize}`);
}

/** Resolves to the decoded picture, or to null if there is none. */
export function picture(url) {
  const promise = kept.get(url) ?? load(url);
  kept.delete(url);
  kept.set(url, promise);
  return promise;
}

async function load(url) {
  try {
    const response = await fetch(url);
    const bitmap = await createImageBitmap(await response.blob());
    const room = Math.min(MOST_KEPT, KEPT_PIXELS / (bitmap.width * bitmap.height));
    for (const oldest of kept.keys()) {
      if (kept.size <= Math.max(room, AHEAD.length + 2)) break;
      kept.delete(oldest);
    }
    return bitmap;
  } catch {
    kept.delete(url);
    return null;
  }
}

export async function fetchAhead() {
  if (isFetchingAhead) return;
  isFetchingAhead = true;
  for (let url = nextWanted(); url; url = nextWanted()) {
    if (!await picture(url)) break;
  }
  isFetchingAhead = false;
}

function nextWanted() {
  return AHEAD.map((offset) => state.frame + offset)
    .filter((frame) => frame >= 0 && frame < length())
    .map((frame) => frameAddress(frame))
    .find((url) => !kept.has(url));
}
