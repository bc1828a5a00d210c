// Every key, once: this table drives the handler, the footer and the list of keys.

import { editNames, startTraining } from "./dialogs.js";
import { byId, element } from "./dom.js";
import * as labelling from "./labelling.js";
import * as moving from "./moving.js";
import { state } from "./state.js";
import * as viewer from "./viewer.js";

const GRADE_LETTERS = [..."abcdefgh"];
const CONTRAST_STEP = 1.2;
const PAN_PIXELS = 60;
const LEAP = 10;

function pan(x, y) {
  return () => viewer.panBy(x * PAN_PIXELS, y * PAN_PIXELS);
}

function showKeys() {
  byId("keys-dialog").showModal();
}

// Each entry: the keys as shown, what they do, their actions, and any hint for the footer.
const GROUPS = {
  "Move": [
    ["← →", "A frame back or on", {
      arrowleft: () => moving.step(-1),
      arrowright: () => moving.step(1),
    }, "step"],
    ["Shift ← →", "Ten frames", {
      "shift+arrowleft": () => moving.step(-LEAP),
      "shift+arrowright": () => moving.step(LEAP),
    }],
    [", .", "The previous or next large change", {
      ",": () => moving.goToPeak(-1),
      ".": () => moving.goToPeak(1),
    }, "jump to a change"],
    ["↑ ↓", "Select a stage, and see its onset", {
      arrowup: () => moving.selectNeighbour(-1),
      arrowdown: () => moving.selectNeighbour(1),
    }, "go to an onset"],
    ["Home End", "The first or last frame", {
      home: () => moving.goTo(0),
      end: () => moving.goTo(Infinity),
    }],
    ["Space", "Play or pause", { " ": moving.togglePlay }, "play"],
    ["K J", "The previous or next sequence", {
      k: () => labelling.openNeighbour(-1),
      j: () => labelling.openNeighbour(1),
    }],
  ],
  "Look": [
    ["+ −", "Zoom, as does the wheel", {
      "+": () => viewer.zoomBy(viewer.ZOOM_STEP),
      "=": () => viewer.zoomBy(viewer.ZOOM_STEP),
      "-": () => viewer.zoomBy(1 / viewer.ZOOM_STEP),
    }],
    ["Alt arrows", "Pan, as does dragging", {
      "alt+arrowleft": pan(1, 0),
      "alt+arrowright": pan(-1, 0),
      "alt+arrowup": pan(0, 1),
      "alt+arrowdown": pan(0, -1),
    }],
    ["O P", "Less or more contrast", {
      o: () => viewer.contrastBy(1 / CONTRAST_STEP),
      p: () => viewer.contrastBy(CONTRAST_STEP),
    }],
    ["L", "Contrast to suit this frame", { l: viewer.autoLevels }],
    ["R", "Reset zoom and contrast", { r: viewer.resetView }],
  ],
  "Label": [
    ["1–9 0", "This frame is that stage's onset", {}, "mark an onset"],
    ["M", "Mark the selected stage here", { m: () => labelling.markAndMoveOn(state.frame) }],
    [
      "N",
      "It is skipped or not reached",
      { n: () => labelling.markAndMoveOn(null) },
      "not reached",
    ],
    ["Backspace", "Clear its mark", { backspace: labelling.clear, delete: labelling.clear }],
    ["A–H", "Give a grade, or take it back", {}],
    ["X", "Exclude the sequence, or include it", { x: labelling.exclude }],
    ["Enter", "Accept, and go on", { enter: labelling.finish }, "accept"],
    ["Z Y", "Undo or redo", {
      z: labelling.undo,
      y: labelling.redo,
      "ctrl+z": labelling.undo,
      "ctrl+y": labelling.redo,
      "ctrl+shift+z": labelling.redo,
    }, "undo, redo"],
  ],
  "More": [
    ["S", "Name stages and grades", { s: editNames }],
    ["T", "Train, and stage the rest", { t: startTraining }],
    ["?", "This list", { "?": showKeys }, "all keys"],
  ],
};
const ENTRIES = Object.values(GROUPS).flat();
const ACTIONS = new Map(ENTRIES.flatMap(([, , actions]) => Object.entries(actions)));
const REPEATING = /arrow|^[-+=,.opjk]$/; // A held Enter must not accept sequences unseen.

/** Stages after the tenth are marked with M. */
export function stageKey(stage) {
  return stage < 10 ? String((stage + 1) % 10) : "M";
}

/** Grades that are letters have their own key, and others go by their place. */
export function gradeKeys() {
  const own = state.overview.grades.map((name) => name.toLowerCase());
  return own.every((name) => GRADE_LETTERS.includes(name)) ? own : GRADE_LETTERS;
}

function keyName(event) {
  const key = event.key.toLowerCase();
  if (event.getModifierState("AltGraph")) return key;
  const control = event.ctrlKey || event.metaKey;
  const shift = event.shiftKey && (control || key.startsWith("arrow"));
  return `${control ? "ctrl+" : ""}${event.altKey ? "alt+" : ""}${shift ? "shift+" : ""}${key}`;
}

function actionFor(name) {
  if (/^\d$/.test(name)) return () => labelling.mark((Number(name) + 9) % 10, state.frame);
  const grade = state.overview.grades[gradeKeys().indexOf(name)];
  return grade === undefined ? ACTIONS.get(name) : () => labelling.grade(grade);
}

function press(event) {
  if (!state.sequence || document.querySelector("dialog[open]")) return;
  const name = keyName(event);
  const isForButton = event.target.matches("button") && [" ", "enter"].includes(name);
  const isForSlider = event.target.matches("input") && name.startsWith("arrow");
  const action = actionFor(name);
  if (!action || isForButton || isForSlider) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.test(name)) action();
}

function caps(keys) {
  return keys.split(" ").map((key) => element("kbd", {}, key));
}

export function startKeys() {
  document.addEventListener("keydown", press);
  // A clicked button does not take the focus, or it would take Space and Enter with it.
  document.addEventListener("mousedown", (event) => {
    if (event.target.closest("button")) event.preventDefault();
  });
  byId("show-keys").onclick = showKeys;
  for (const [keys, , , hint] of ENTRIES) {
    if (hint) byId("hints").append(element("span", {}, ...caps(keys), ` ${hint}`));
  }
  for (const [title, entries] of Object.entries(GROUPS)) {
    const list = element("dl");
    for (const [keys, meaning] of entries) {
      list.append(element("dt", {}, ...caps(keys)), element("dd", {}, meaning));
    }
    byId("key-list").append(element("section", {}, element("h3", {}, title), list));
  }
}
