// Everything that the user can do to the labels.

import { clamp, toast } from "./dom.js";
import { address, inTurn, request, show } from "./server.js";
import { onsets, state, update } from "./state.js";

let unsaved = 0;

/** Run a change in its turn, unless another sequence has come up since the key was pressed. */
function saving(task) {
  const { index } = state.sequence;
  return savingAnywhere(() => index === state.sequence.index ? task() : null);
}

function savingAnywhere(task) {
  let outcome = "saved";
  unsaved += 1;
  update({ saving: "busy" });
  toast("");
  return inTurn(task)
    .catch((error) => {
      outcome = "failed";
      toast(error.message);
    })
    .finally(() => {
      unsaved -= 1;
      update({ saving: unsaved ? "busy" : outcome, dragged: unsaved ? state.dragged : null });
    });
}

async function post(action, body = {}, index = state.sequence.index) {
  show(await request(address(`/${action}`, index), body));
}

function saveMarks(entries) {
  const marks = Object.fromEntries(entries);
  return post("edit", { marks, proposed: Boolean(state.sequence.proposal) });
}

async function advance() {
  const { sequences, grades } = state.overview;
  const { index } = state.sequence;
  const waiting = sequences.filter((one) => one.index !== index);
  const lacksGrade = (one) => grades.length && one.status === "done" && !one.grade;
  const next = waiting.find((one) => one.status === "open") ??
    waiting.find((one) => one.status === "unfinished") ??
    waiting.find((one) => one.index > index && lacksGrade(one));
  if (next) await post("open", {}, next.index);
  else toast("That was the last sequence.");
}

/** Give a stage its first frame. With null, it is skipped or not reached. */
export function mark(stage, frame) {
  const onset = onsets()[stage];
  if (!onset) return toast("There is no such stage. Press S to name the stages.");
  const agrees = !state.sequence.marks[stage] && state.sequence.proposal?.[stage] === frame;
  const origin = agrees ? "accepted" : "placed";
  update({ selected: stage });
  return saving(() => saveMarks([[onset.name, { frame, origin }]]));
}

export function markAndMoveOn(frame) {
  mark(state.selected, frame);
  update({ selected: clamp(state.selected + 1, 0, Math.max(onsets().length - 1, 0)) });
}

export function clear() {
  const onset = onsets()[state.selected];
  if (onset) saving(() => post("edit", { marks: Object.fromEntries([[onset.name, null]]) }));
}

export function canFinish() {
  const { marks, proposal, excluded } = state.sequence;
  return excluded || !marks.length || marks.some(Boolean) || Boolean(proposal);
}

/** Accept what is proposed, take unmarked stages as not reached, and go on. */
export function finish() {
  saving(async () => {
    if (!canFinish()) return toast("Mark an onset first, or press J for another sequence.");
    const left = onsets().filter((onset) => !state.sequence.marks[onset.stage]);
    if (left.length && !state.sequence.excluded) {
      const origin = state.sequence.proposal ? "accepted" : "placed";
      await saveMarks(left.map(({ name, frame }) => [name, { frame, origin }]));
    }
    await advance();
  });
}

export function grade(name) {
  saving(() => post("edit", { grade: state.sequence.grade === name ? "" : name }));
}

export function exclude() {
  saving(() => post("edit", { exclude: !state.sequence.excluded }));
}

export function undo() {
  savingAnywhere(() => state.overview.canUndo ? post("undo") : toast("There is nothing to undo."));
}

export function redo() {
  savingAnywhere(() => state.overview.canRedo ? post("redo") : toast("There is nothing to redo."));
}

/** Throws the server's reason if the names are refused. */
export function rename(stages, grades) {
  return inTurn(() => post("names", { stages, grades }));
}

export function train() {
  return inTurn(() => post("train"));
}

export function open(index) {
  inTurn(() => post("open", {}, index)).catch((error) => toast(error.message));
}

export function openNeighbour(step) {
  inTurn(() => {
    const { sequences } = state.overview;
    const place = sequences.findIndex((one) => one.index === state.sequence.index);
    return post("open", {}, sequences.at((place + step) % sequences.length).index);
  }).catch((error) => toast(error.message));
}
