const FRAME_MILLISECONDS = 200;
const REST_FRAMES = 3; // On the last frame, so that the loop's start is plain to see.

const byId = (id) => document.getElementById(id);
const { study, count, side, columns } = JSON.parse(byId("settings").textContent);
const sheets = [...byId("sheets").children];

let rater = "";
let answers = [];
let clip = 0; // One past the last is the end.
let moment = 0;
let playing = true;

/** A browser may refuse storage to a file. Then only the answers' survival of a reload is lost. */
function stored(action) {
  try {
    return action(localStorage, `${study} ${rater}`);
  } catch {
    return null;
  }
}

function draw() {
  const frame = Math.min(moment, sheets.length - 1);
  const left = clip % columns * side;
  const top = Math.floor(clip / columns) * side;
  byId("clip").getContext("2d").drawImage(sheets[frame], left, top, side, side, 0, 0, side, side);
  byId("moment").value = frame;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function show(wanted) {
  clip = Math.min(Math.max(wanted, 0), count);
  moment = 0;
  playing = true;
  const answered = answers.filter(Boolean).length;
  byId("start").hidden = true;
  byId("rating").hidden = clip === count;
  byId("end").hidden = clip < count;
  byId("progress").value = answered;
  byId("place").textContent = `${clip + 1} of ${count}`;
  byId("back").disabled = clip === 0;
  byId("download").disabled = answered === 0;
  byId("summary").textContent = `Thank you, ${rater}. You answered ${answered} of ${count}. ` +
    "Download the file, and send it to whoever gave you this page.";
  for (const call of ["real", "generated"]) byId(call).ariaPressed = answers[clip] === call;
  if (clip < count) draw();
  else byId("download").focus();
}

function answer(call) {
  if (clip === count) return;
  answers[clip] = call;
  stored((storage, key) => storage.setItem(key, JSON.stringify(answers)));
  show(clip + 1);
}

function togglePlay() {
  playing = !playing;
  draw();
}

function download() {
  const guarded = rater.replace(/^'*[=+\-@]/, "'$&"); // A spreadsheet would run it as a formula.
  const name = `"${guarded.replaceAll('"', '""')}"`;
  const rows = answers.map((call, index) => [study, name, index + 1, call].join(","));
  const text = ["\ufeffstudy,rater,clip,answer", ...rows, ""].join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = `answers-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;
  link.click();
}

byId("start").onsubmit = (event) => {
  event.preventDefault();
  rater = byId("rater").value.trim();
  answers = stored((storage, key) => JSON.parse(storage.getItem(key))) ?? Array(count).fill("");
  show(answers.includes("") ? answers.indexOf("") : count);
};
byId("real").onclick = () => answer("real");
byId("generated").onclick = () => answer("generated");
byId("back").onclick = () => show(clip - 1);
byId("skip").onclick = () => show(clip + 1);
byId("review").onclick = () => show(answers.indexOf(""));
byId("play").onclick = togglePlay;
byId("download").onclick = download;
byId("moment").oninput = () => {
  moment = byId("moment").valueAsNumber;
  playing = false;
  draw();
};

const KEYS = new Map([
  ["r", () => answer("real")],
  ["g", () => answer("generated")],
  ["arrowleft", () => show(clip - 1)],
  ["arrowright", () => show(clip + 1)],
  [" ", togglePlay],
]);

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const isForSlider = event.target === byId("moment") && key.startsWith("arrow");
  const isOurs = !byId("rating").hidden && KEYS.has(key) && !event.ctrlKey && !event.metaKey;
  if (!isOurs || isForSlider) return;
  event.preventDefault();
  document.activeElement.blur(); // Or Space would also press the button that was last clicked.
  if (!event.repeat) KEYS.get(key)();
};

setInterval(() => {
  if (!playing || byId("rating").hidden) return;
  moment = (moment + 1) % (sheets.length + REST_FRAMES);
  draw();
}, FRAME_MILLISECONDS);
