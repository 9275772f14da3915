// Sends the events of native form controls, and bound keys, to Python under their names.

import { forwardKey, releaseFocus } from "gridq/live/host.js";
import { restorePopoverFocus, revealPopovers } from "gridq/live/popover.js";
import { guardSliders } from "gridq/live/touch.js";

/** @typedef {import("gridq/live/screen.js").Screen} Screen */

/** The keys that a focused control handles natively, by selector. The first matching selector applies.
 * @type {[string, RegExp][]} */
const NATIVE_KEYS = [
  ["button, summary, a, [type=checkbox], [type=file]", /^( |Enter)$/],
  ["[type=radio]", /^( |Arrow.*)$/],
  ["[type=range]", /^(Shift\+)?(Arrow.*|Home|End)$/],
  ["select, option", /^(?!Ctrl\+|Page)/],
  ["[name=answer], [inputmode=decimal], [inputmode=numeric]", /^(?!Page|b$)/], // a presentation remote sends B
  ["input", /^(?!Page)/],
  ["textarea", /^/],
];

/** Controls with unsent input, which frames must not overwrite. */
const dirtyControls = new WeakSet();

/** @param {HTMLElement} element @param {any} value */
export function setControlValue(element, value) {
  const control = /** @type {HTMLInputElement} */ (element);
  if (element instanceof HTMLButtonElement || dirtyControls.has(control)) return;
  if (control.type === "checkbox") control.checked = value;
  else if (control.type === "radio") control.checked = control.value === String(value);
  else if (control.value !== String(value)) control.value = value;
  if (control.type === "range") fillTrack(control);
}

/** @param {HTMLInputElement} slider */
function fillTrack(slider) {
  const fraction = (slider.valueAsNumber - Number(slider.min)) / (Number(slider.max) - Number(slider.min));
  slider.style.setProperty("--filled", String(Number.isFinite(fraction) ? fraction : 0));
}

/** @param {Screen} screen */
export function bindControls(screen) {
  const { root, abortController } = screen;
  /** @param {EventTarget} source @param {string} type @param {(target: any, event: any) => void} handler */
  const addListener = (source, type, handler) =>
    source.addEventListener(type, (event) => handler(event.composedPath()[0], event), { signal: abortController.signal });

  /** @param {HTMLInputElement} control */
  function sendValue(control) {
    dirtyControls.delete(control);
    if (control.name) screen.sendEvent(control.name, control.type === "checkbox" ? control.checked : control.value);
  }

  revealPopovers(root);
  restorePopoverFocus(root);
  guardSliders(screen);
  addListener(root, "click", (target) => {
    const button = target.closest("button[name]");
    button?.closest("[popover]:not([data-stays])")?.hidePopover();
    if (button?.dataset.onTab) screen.sendEvent("tab", button.dataset.onTab); // the tab that handles this control
    if (button) sendValue(button);
    if (target.matches("[data-copy]")) copyInput(target);
  });
  addListener(root, "click", (target, event) => releaseFocus(root, target, event));
  addListener(root, "input", (control) => {
    if (control.type !== "range") return void dirtyControls.add(control);
    fillTrack(control);
    if (control.name) screen.sendThrottled(control.name, control.value);
  });
  addListener(root, "change", (control) => {
    if (control.type === "file") uploadFile(screen, control);
    else if (control.type !== "range") sendValue(control);
  });
  addListener(root, "focusout", (control) => dirtyControls.delete(control));

  // A standalone page listens on the document, and a widget inside another app only on its root.
  addListener(root.hasAttribute("data-whole-page") ? document : root, "keydown", (target, event) => {
    const modifiers = (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + (event.altKey ? "Alt+" : "");
    const key = modifiers + (event.shiftKey ? "Shift+" : "") + (event.key?.length === 1 ? event.key.toLowerCase() : event.key);
    if (key === "Enter" && target.matches("textarea[enterkeyhint]") && !event.isComposing) {
      event.preventDefault(); // it holds one line that wraps
      return sendValue(target);
    }
    if (NATIVE_KEYS.find(([selector]) => target.matches(selector))?.[1].test(key)) return;
    const isOnGrid = target.closest("[data-board]");
    if (!isOnGrid && /^Arrow(Up|Down)$/.test(key) && canScroll(target)) return;
    const names = isOnGrid ? [`board:${key}`, key] : [key];
    const name = names.find((candidate) => screen.values.keys?.includes(candidate));
    if (name === undefined) return forwardKey(root, target, event);
    event.preventDefault();
    screen.sendEvent("key", name);
  });
}

/** Returns whether the document or the container of `focused` overflows vertically. @param {Element} focused */
function canScroll(focused) {
  const scrollers = [document.scrollingElement, focused.closest("aside, [popover]")];
  return scrollers.some((element) => element && element.scrollHeight > element.clientHeight + 1);
}

/** Copies the input that precedes `button`. `navigator.clipboard` is unavailable over plain HTTP.
 * @param {HTMLElement} button */
function copyInput(button) {
  /** @type {HTMLInputElement} */ (button.previousElementSibling).select();
  button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
}

/** Sends the file, truncated to `data-limit` + 1 bytes: enough for Python to reject it without closing the socket.
 * @param {Screen} screen @param {HTMLInputElement} input */
function uploadFile(screen, input) {
  const file = input.files?.[0];
  if (!file) return;
  const reader = new FileReader();
  reader.onload = () => screen.sendEvent(input.name, String(reader.result).split(",")[1] ?? "");
  reader.readAsDataURL(file.slice(0, Number(input.dataset.limit) + 1));
  input.value = "";
}
