// Text always goes in as text, so no name is ever read as markup.

export function byId(id) {
  return document.getElementById(id);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Replace an element's content, and keep the keyboard's focus on the button in the same place. */
export function refill(parent, children) {
  const focused = [...parent.querySelectorAll("button")].indexOf(document.activeElement);
  parent.replaceChildren(...children);
  parent.querySelectorAll("button")[focused]?.focus();
}

/** A cleared context that draws in CSS pixels, at the screen's full resolution. */
export function surface(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return { context, width, height };
}

const TOAST_MILLISECONDS = 5000;
let toastTimer;

export function toast(text) {
  const shown = byId("toast");
  shown.textContent = text;
  shown.hidden = !text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => shown.hidden = true, TOAST_MILLISECONDS);
}
