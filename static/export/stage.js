// Puts the page's HTML into a shadow root, as Panel does, and shows frames that were made without Python.

import { data } from "gridq/export/data.js";
import { Screen } from "gridq/live/screen.js";

export const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;

/** @param {HTMLElement} host @param {(message: any) => void} send @param {boolean} [isWholePage] */
export function mountStage(host, send, isWholePage = true) {
  const shadow = host.attachShadow({ mode: "open" });
  shadow.innerHTML = data.stage;
  const root = /** @type {HTMLElement} */ (shadow.firstElementChild);
  root.toggleAttribute("data-whole-page", isWholePage);
  root.toggleAttribute("data-hosted", !isWholePage);
  shadow.append(Object.assign(document.createElement("style"), { textContent: data.style }));
  return new Screen(root, JSON.parse(data.plot), send);
}

/** Returns the outputs of `frame` that differ from those on `screen`. @param {Screen} screen @param {Record<string, any>} frame */
export function selectChanges(screen, frame) {
  return Object.fromEntries(Object.entries(frame).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(screen.values[name])));
}
