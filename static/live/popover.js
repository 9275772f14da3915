// Menus and dialogs are native popovers. The polyfill is active only where they are missing, as before iOS 17.

import "gridq/live/vendor/popover.min.js";

/** Scrolls polyfilled popovers into view. They are centred on the document, which may exceed the viewport.
 * @param {HTMLElement} root */
export function revealPopovers(root) {
  const scrollToPopover = () => root.querySelector(".\\:popover-open")?.scrollIntoView({ block: "nearest" });
  root.addEventListener("toggle", scrollToPopover, { capture: true });
}

/** Returns the keyboard's focus to the button of a closing popover, which Chromium omits inside a shadow root.
 * @param {HTMLElement} root */
export function restorePopoverFocus(root) {
  /** @param {any} event */
  const focusOpener = ({ target, newState }) => {
    const opener = /** @type {HTMLElement | null} */ (root.querySelector(`[popovertarget="${target.id}"]:not([popovertargetaction])`));
    if (newState === "closed" && target.querySelector(":focus-visible")) opener?.focus();
  };
  root.addEventListener("beforetoggle", focusOpener, { capture: true });
}
