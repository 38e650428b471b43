// One short message at a time. One that reports a fault, or offers an undo, stays until it is closed or replaced.
import { h, icon } from "./dom.js";

const SHOWN = 6000; // milliseconds
const region = document.getElementById("toast");
let timer;

export function clearToast() {
  clearTimeout(timer);
  region.replaceChildren();
}

export function toast(text, { bad = false, undo } = {}) {
  clearToast();
  const close = h("button.plain.square", { "aria-label": "Close this message", onclick: clearToast }, icon("cross"));
  region.append(h(bad ? "div.bad" : "div", h("p", text), undo && h("button.plain", { onclick: undo }, "Undo"), close));
  if (!bad && !undo) timer = setTimeout(clearToast, SHOWN);
}
