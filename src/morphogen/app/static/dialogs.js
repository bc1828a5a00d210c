// Naming the stages, training, and a lost connection.

import { byId, counted, toast } from "./dom.js";
import { rename, train } from "./labelling.js";
import { state, watch } from "./state.js";

const NAMES_SHOWN = 5;
let drawnStep = "";

export function editNames() {
  byId("stage-names").value = state.overview.stages.join(", ");
  byId("grade-names").value = state.overview.grades.join(", ");
  byId("names-error").textContent = "";
  byId("names-dialog").showModal();
}

/** An untouched field keeps its names as they are, even those with a comma in them. */
function typedNames(id, current) {
  const { value } = byId(id);
  return value === current.join(", ") ? current : value.split(/[,;]/);
}

function saveNames(event) {
  event.preventDefault();
  const { stages, grades } = state.overview;
  rename(typedNames("stage-names", stages), typedNames("grade-names", grades)).then(
    () => byId("names-dialog").close(),
    (error) => byId("names-error").textContent = error.message,
  );
}

export function startTraining() {
  train().then(() => byId("training-dialog").showModal(), (error) => toast(error.message));
}

function resultText({ labelled, staged, blank, accuracy }) {
  const parts = [`Trained on ${counted(labelled, "sequence")}, and staged the other ${staged}.`];
  if (accuracy !== null) {
    const share = `${Math.round(100 * accuracy)}%`;
    parts.push(`On labelled sequences that it had not seen, it agreed on ${share} of frames.`);
  }
  if (blank.length) {
    const names = blank.slice(0, NAMES_SHOWN).join(", ") + (blank[NAMES_SHOWN] ? ", …" : "");
    parts.push(`${blank.length} more look unlike the labelled ones, and are left blank: ${names}.`);
  }
  return parts.join(" ");
}

function drawTraining() {
  const { training } = state.overview;
  const { step } = training;
  if (step + training.folder === drawnStep) return;
  const wasRunning = ["training", "staging"].includes(drawnStep);
  drawnStep = step + training.folder;
  const waiting = "You can close this and go on labelling. It comes back when it is ready.";
  const [title, text] = {
    idle: ["", ""],
    training: [`Training on ${counted(training.labelled, "sequence")}…`, waiting],
    staging: ["Staging the rest…", waiting],
    done: ["The onset table is ready", resultText(training)],
    failed: ["Training failed", training.error],
  }[step];
  const isRunning = step === "training" || step === "staging";
  byId("training-title").textContent = title;
  byId("training-text").textContent = text;
  byId("training-progress").hidden = !isRunning;
  byId("training-result").hidden = step !== "done";
  byId("download").hidden = step !== "done";
  if (wasRunning && !isRunning && !document.querySelector("dialog[open]")) {
    byId("training-dialog").showModal();
  }
  if (step === "done") {
    byId("training-picture").src = `api/result/timeline?${encodeURIComponent(training.folder)}`;
    byId("training-folder").textContent = "In the table, the model's onsets have the origin " +
      `"predicted". It is also in ${training.folder}, with the model and each frame's stage.`;
    byId("download").focus();
  }
}

function drawConnection() {
  byId("lost-table").textContent = state.overview.table;
  if (state.connected) byId("lost-dialog").close();
  else byId("lost-dialog").showModal();
}

export function startDialogs() {
  watch(["overview"], drawTraining);
  watch(["connected"], drawConnection);
  byId("names-form").onsubmit = saveNames;
  byId("edit-names").onclick = editNames;
  byId("train").onclick = startTraining;
  for (const button of document.querySelectorAll("[data-close]")) {
    button.onclick = () => button.closest("dialog").close();
  }
}
