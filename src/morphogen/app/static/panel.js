// The open sequence's labels, and the header.

import { byId, element, refill } from "./dom.js";
import { gradeKeys, stageKey } from "./keys.js";
import { canFinish, exclude, finish, grade, mark, redo, undo } from "./labelling.js";
import { select } from "./moving.js";
import { onsets, state, timeText, watch } from "./state.js";

function whenText(onset, all) {
  if (onset.frame !== null) return timeText(onset.frame);
  if (onset.kind === "open") return "";
  return all.slice(onset.stage).some((later) => later.frame !== null) ? "skipped" : "not reached";
}

function onsetRow(onset, _, all) {
  const go = element(
    "button",
    { className: "go plain", title: onset.name, onclick: () => select(onset.stage) },
    element("kbd", {}, stageKey(onset.stage)),
    element("span", { className: "name" }, onset.name),
    element("span", { className: "when" }, whenText(onset, all)),
  );
  const isSelected = onset.stage === state.selected;
  const markHere = () => mark(onset.stage, state.frame);
  const kind = onset.kind === "open"
    ? element("button", { className: "state plain", onclick: markHere }, "mark here")
    : element("span", { className: "state" }, onset.kind);
  const row = element("li", { className: onset.kind }, go, kind);
  row.classList.toggle("selected", isSelected);
  row.style.setProperty("--colour", onset.colour);
  return row;
}

function drawOnsets() {
  const rows = onsets().map(onsetRow);
  const none = element("li", { className: "empty" }, "No stages are named yet. Press S.");
  refill(byId("onsets"), rows.length ? rows : [none]);
  rows[state.selected]?.scrollIntoView({ block: "nearest" });
}

function drawGrades() {
  const keys = gradeKeys();
  const buttons = state.overview.grades.map((name, place) => {
    const key = keys[place]?.toUpperCase();
    const hint = key && key !== name.toUpperCase() ? [" ", element("kbd", {}, key)] : [];
    const ariaPressed = String(name === state.sequence.grade);
    return element("button", { ariaPressed, onclick: () => grade(name) }, name, ...hint);
  });
  const title = element("span", { className: "quiet" }, "Grade");
  refill(byId("grades"), buttons.length ? [title, ...buttons] : []);
}

function finishText() {
  const { marks, proposal, excluded } = state.sequence;
  if (excluded || marks.every(Boolean)) return "Next sequence";
  if (proposal) return "Accept and go on";
  return marks.some(Boolean) ? "The rest are not reached" : "Finish";
}

function drawButtons() {
  const { overview, sequence } = state;
  byId("exclude").ariaPressed = String(sequence.excluded);
  byId("accept-text").textContent = finishText();
  byId("accept").disabled = !canFinish();
  byId("undo").disabled = !overview.canUndo;
  byId("redo").disabled = !overview.canRedo;
  byId("title").textContent = overview.title + (overview.synthetic ? " (synthetic)" : "");
  document.title = `${sequence.name} · Morphogen`;
}

function drawSaved() {
  const { table } = state.overview;
  const texts = {
    saved: `All changes saved to ${table.split(/[\\/]/).at(-1)}`,
    busy: "Saving…",
    failed: "The last change was not saved",
  };
  const shown = { className: state.saving, textContent: texts[state.saving], title: table };
  Object.assign(byId("saved"), shown);
}

export function startPanel() {
  watch(["sequence", "selected", "dragged"], drawOnsets);
  watch(["sequence"], drawGrades);
  watch(["sequence"], drawButtons);
  watch(["overview", "saving"], drawSaved);
  byId("exclude").onclick = exclude;
  byId("accept").onclick = finish;
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
}
