// The handshake with Python, and the messages and focus that an iframe passes to its host.

import { connectStorage } from "gridq/live/storage.js";

/** @typedef {import("gridq/live/screen.js").Screen} Screen */

const EMBED_SELECTOR = "[data-view=embed], .replay"; // the compact widget, or a single-file export

/** @param {HTMLElement} root */
const isIframe = (root) => parent !== window && root.hasAttribute("data-whole-page");

/** Sends the handshake, with the stored state of this browser tab and any `extraFields`.
 * @param {Screen} screen @param {object} [extraFields] */
export function sendHandshake(screen, extraFields) {
  const handshake = { reduced_motion: matchMedia("(prefers-reduced-motion: reduce)").matches };
  if (!screen.root.hasAttribute("data-whole-page")) return screen.sendEvent("hello", handshake);

  // In a hand-typed map, the browser parses the first wall (#) as the start of the URL fragment.
  if (location.href.includes("#") && /[?&]world=(?![a-z\d-]{4,}$)[^&]*$/.test(location.search)) {
    return location.replace(location.href.replaceAll("#", "%23"));
  }

  const stored = connectStorage(screen);
  screen.sendEvent("hello", { ...handshake, ...stored, ...extraFields, address: location.origin + location.pathname });
  if (isIframe(screen.root)) reportHeight(screen.root);
}

/** Posts the embed's preferred height to its host whenever that changes.
 * @param {HTMLElement} root */
function reportHeight(root) {
  let reportedHeight = 0;
  const observer = new ResizeObserver(() => {
    if (root.dataset.view !== "embed") return;
    root.style.maxHeight = "none";
    const height = Math.ceil(root.getBoundingClientRect().height);
    root.style.maxHeight = "";
    if (height !== reportedHeight) parent.postMessage({ gridq: "height", height }, "*");
    reportedHeight = height;
  });
  for (const element of [root, ...root.querySelectorAll(".grid, aside")]) observer.observe(element);
}

/** Returns the focus to the host after a pointer click on an embed's button or slider. The host then
 * receives real key events, so a slide deck needs no script.
 * @param {HTMLElement} root @param {HTMLElement} target @param {MouseEvent} event */
export function releaseFocus(root, target, event) {
  const isPointerClick = event.detail > 0 && target.closest("button:not([popovertarget]), [type=range], [type=checkbox]");
  if (isPointerClick && isIframe(root) && root.matches(EMBED_SELECTOR)) parent.focus();
}

/** Passes an unbound key to the host: as an event on a same-origin iframe element, otherwise as a message.
 * @param {HTMLElement} root @param {HTMLElement} target @param {KeyboardEvent} event */
export function forwardKey(root, target, event) {
  if (!isIframe(root) || event.key === "Tab" || target.closest("[popover]")) return;
  const { key, code, keyCode, shiftKey, ctrlKey, altKey, metaKey } = event;
  const init = { key, code, keyCode, shiftKey, ctrlKey, altKey, metaKey, bubbles: true };
  if (/^Page/.test(key) && root.matches(EMBED_SELECTOR)) {
    if (target.matches("input, select")) event.preventDefault(); // the key would also change its value
    parent.focus();
  }
  if (frameElement) frameElement.dispatchEvent(new KeyboardEvent("keydown", init));
  else parent.postMessage({ gridq: "key", init }, "*");
}
