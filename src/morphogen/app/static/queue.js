// The list of sequences, and how the proposals have fared.

import { byId, counted, element, refill } from "./dom.js";
import { open } from "./labelling.js";
import { address } from "./server.js";
import { state, watch } from "./state.js";

const HEADINGS = { unfinished: "Begun", open: "To do", done: "Done", excluded: "Excluded" };
const ENOUGH_REVIEWS = 5; // Fewer could be luck.
const GOOD_SHARE = 0.8;

const rows = new Map(); // Kept, so that thumbnails are not loaded again.
let drawn = "";
let scrolledTo = null;

function newRow({ index, name }) {
  const button = element(
    "button",
    { title: name, tabIndex: -1, onclick: () => open(index) },
    element("img", { loading: "lazy", alt: "", src: address("/thumbnail", index) }),
    element("span", { className: "name" }, name),
    element("span", { className: "note" }),
  );
  return element("li", {}, button);
}

function row(entry) {
  if (!rows.has(entry.index)) rows.set(entry.index, newRow(entry));
  const button = rows.get(entry.index).firstChild;
  const doubt = entry.uncertainty === null ? "" : `±${entry.uncertainty.toFixed(1)}`;
  const note = button.lastChild;
  button.className = entry.status;
  button.ariaCurrent = String(entry.index === state.sequence.index);
  note.textContent = `${entry.grade} ${entry.status === "done" ? "✓" : doubt}`;
  note.title = doubt && "Frames that the model expects each onset to be off by";
  return rows.get(entry.index);
}

function drawQueue() {
  const { sequences } = state.overview;
  const { index } = state.sequence;
  const content = JSON.stringify([sequences, index]);
  if (content === drawn) return;
  drawn = content;
  const items = [];
  for (const [status, heading] of Object.entries(HEADINGS)) {
    const own = sequences.filter((entry) => entry.status === status);
    const order = own.some((entry) => entry.uncertainty !== null) ? ", least certain first" : "";
    if (own.length) items.push(element("li", { className: "heading" }, heading + order));
    items.push(...own.map(row));
  }
  refill(byId("queue"), items);
  if (scrolledTo !== index) rows.get(index).scrollIntoView({ block: "nearest" });
  scrolledTo = index;
  const done = sequences.filter((entry) => entry.status === "done").length;
  const total = sequences.filter((entry) => entry.status !== "excluded").length;
  byId("count").textContent = `${done} of ${total} done`;
  Object.assign(byId("progress"), { max: total || 1, value: done });
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

function drawReviews() {
  const { reviews, model } = state.overview;
  const clean = reviews.filter((review) => !review.corrected).length;
  const onsets = sum(reviews.map((review) => review.onsets));
  const kept = onsets - sum(reviews.map((review) => review.corrected));
  const isGood = reviews.length >= ENOUGH_REVIEWS && kept >= GOOD_SHARE * onsets;
  const score = [element("b", {}, `${clean} of ${reviews.length}`), " needed no correction"];
  byId("score").replaceChildren(...reviews.length ? score : []);
  byId("reviews").replaceChildren(...reviews.map(({ name, corrected }) => {
    const title = `${name}: ${counted(corrected, "correction")}`;
    return element("span", { className: corrected ? "" : "clean", title });
  }));
  let advice = "Mark the onsets of one sequence. A model then proposes the next one's.";
  if (model.learntFrom) advice = "Check each dashed onset, move those that are off, and accept.";
  if (reviews.length) advice = `You kept ${kept} of the last ${counted(onsets, "onset")}.`;
  if (isGood) advice += " You can stop here, and train.";
  byId("advice").textContent = advice;
  byId("train").classList.toggle("primary", isGood);
}

function drawActivity() {
  const { model, sequences } = state.overview;
  let text = "";
  if (model.lookedAt < sequences.length) {
    text = `Looked at ${model.lookedAt} of ${sequences.length}`;
  }
  if (model.isLearning) text = "Learning from your labels…";
  if (model.error) text = `No proposals: ${model.error}`;
  byId("model").ariaBusy = String(!model.isIdle);
  byId("activity").textContent = text;
  byId("activity").classList.toggle("error", Boolean(model.error));
}

export function startQueue() {
  watch(["overview"], drawQueue);
  watch(["overview"], drawReviews);
  watch(["overview"], drawActivity);
}
