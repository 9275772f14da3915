// Lets a touch that starts on a slider scroll the page. Only a tap or a horizontal drag changes the value.

const TOUCH_SLOP_PX = 8; // distance after which a touch counts as horizontal or vertical

/** @param {import("gridq/live/screen.js").Screen} screen */
export function guardSliders(screen) {
  /** The touch whose direction is still undecided.
   * @type {{slider: HTMLInputElement, start: Touch, initialValue: string, pendingValue?: string, isScrolling?: boolean} | null} */
  let touch = null;
  /** @param {string} type @param {(event: any) => void} handler */
  const addListener = (type, handler) =>
    screen.root.addEventListener(type, handler, { capture: true, passive: true, signal: screen.abortController.signal });

  function commitValue() {
    const ended = touch;
    touch = null;
    if (ended?.pendingValue === undefined || ended.isScrolling) return;
    ended.slider.value = ended.pendingValue;
    ended.slider.dispatchEvent(new Event("input", { bubbles: true }));
  }

  addListener("touchstart", ({ target, changedTouches }) => {
    touch = target.type === "range" ? { slider: target, start: changedTouches[0], initialValue: target.value } : null;
  });
  addListener("input", (event) => {
    if (!touch || event.target !== touch.slider) return;
    event.stopPropagation();
    touch.pendingValue = touch.slider.value;
    touch.slider.value = screen.values[touch.slider.name] ?? touch.initialValue;
  });
  addListener("touchmove", ({ changedTouches: [current] }) => {
    if (!touch || touch.isScrolling) return;
    const [deltaX, deltaY] = [current.screenX - touch.start.screenX, current.screenY - touch.start.screenY].map(Math.abs);
    if (Math.max(deltaX, deltaY) < TOUCH_SLOP_PX) return;
    if (deltaX > deltaY) commitValue();
    else touch.isScrolling = true;
  });
  addListener("touchend", commitValue);
  addListener("touchcancel", () => (touch = null));
}
