// Applies frames from Python to the DOM, and sends user events to Python.
//
// A frame maps output names to their changed values. Attributes bind the names to elements:
//   data-html="name"    the element's content
//   name="name"         a control's value; the user's changes go back under the same name
//   data-attrs="name"   the element's attributes
//   data-board="name"   a grid

import { Board } from "gridq/drawing/board.js";
import { bindControls, setControlValue } from "gridq/live/controls.js";

// Frames are acknowledged in batches, since a message costs Python as much as rendering a frame.
const [ACK_BATCH_SIZE, ACK_DELAY_MS] = [4, 800];

export class Screen {
  /**
   * @param {HTMLElement} root
   * @param {object} plot the Bokeh plot that each board draws on
   * @param {(message: object) => void} send
   */
  constructor(root, plot, send) {
    this.root = root;
    this.plot = plot;
    this.send = send;
    /** @type {Record<string, any>} the newest value under each name */
    this.values = {};
    /** @type {Map<Element, Board>} */
    this.boards = new Map();
    /** @type {Map<string, number>} the number of the last event sent under each name */
    this.eventNumbers = new Map();
    /** @type {[string, unknown] | null} */
    this.queuedEvent = null;
    this.eventCount = 0;
    this.receivedNumber = 0;
    this.acknowledgedNumber = 0;
    this.ackTimer = 0;
    this.isVisible = true;
    /** @type {((frame: Record<string, any>) => void)[]} called with each frame from Python */
    this.listeners = [];
    this.abortController = new AbortController();
    this.observer = new IntersectionObserver((entries) => {
      this.isVisible = entries[entries.length - 1].isIntersecting;
      this.acknowledgeFrames();
    });
    this.observer.observe(root);
    bindControls(this);
    // Inside another page, landmarks would duplicate the host's, and those of other widgets.
    const landmarks = root.hasAttribute("data-whole-page") ? [] : root.querySelectorAll("header, gridq-main, section, aside");
    for (const element of landmarks) element.setAttribute("role", element.matches("aside") ? "note" : "group");
  }

  close() {
    this.abortController.abort();
    this.observer.disconnect();
  }

  /** @param {string} name @param {unknown} [value] */
  sendEvent(name, value = null) {
    this.flushEvent();
    this.eventNumbers.set(name, ++this.eventCount);
    this.send({ name, value, number: this.eventCount });
  }

  /** Sends a drag event. While the previous one is unacknowledged, only the newest value is queued.
   * @param {string} name @param {unknown} value */
  sendThrottled(name, value) {
    if (this.queuedEvent?.[0] !== name) this.flushEvent();
    if (this.isAcknowledged(name)) this.sendEvent(name, value);
    else this.queuedEvent = [name, value];
  }

  flushEvent() {
    const queuedEvent = this.queuedEvent;
    this.queuedEvent = null;
    if (queuedEvent) this.sendEvent(...queuedEvent);
  }

  /** @param {string} name */
  isAcknowledged(name) {
    return (this.eventNumbers.get(name) ?? 0) <= (this.values.heard ?? 0);
  }

  /** @param {Record<string, any>} frame */
  receiveFrame(frame) {
    if ("heard" in frame) this.flushEvent();
    this.applyFrame(frame);
    for (const listener of this.listeners) listener(frame);
    if ("shared" in frame) return; // a classroom frame, which room.js acknowledges
    this.receivedNumber = frame.number;
    const scheduleAck = () => requestAnimationFrame(() => this.acknowledgeFrames());
    if (this.receivedNumber - this.acknowledgedNumber >= ACK_BATCH_SIZE) scheduleAck();
    else if (this.receivedNumber - this.acknowledgedNumber === 1) this.ackTimer = setTimeout(scheduleAck, ACK_DELAY_MS);
  }

  /** Python waits for acknowledgements, which provide backpressure and pause a hidden widget. */
  acknowledgeFrames() {
    if (this.isVisible && this.acknowledgedNumber !== this.receivedNumber) {
      clearTimeout(this.ackTimer);
      this.acknowledgedNumber = this.receivedNumber;
      this.send({ shown: this.receivedNumber });
    }
  }

  /** @param {Record<string, any>} frame */
  applyFrame(frame) {
    Object.assign(this.values, frame);
    this.applyValues(this.root, frame);
    if (frame.download) downloadFile(frame.download);
  }

  /** @param {HTMLElement} container @param {Record<string, any>} frame */
  applyValues(container, frame) {
    /** @param {string} attribute @param {(element: HTMLElement, value: any, name: string) => void} apply */
    const forEachBinding = (attribute, apply) => {
      const found = [...container.querySelectorAll(`[${attribute}]`)];
      for (const element of container === this.root ? [container, ...found] : found) {
        const name = element.getAttribute(attribute) ?? "";
        if (name in frame) apply(/** @type {HTMLElement} */ (element), frame[name], name);
      }
    };
    forEachBinding("data-html", (element, html) => this.replaceContent(element, html));
    forEachBinding("data-attrs", setAttributes);
    forEachBinding("name", (control, value, name) => {
      // Skip values that predate the user's last change, which would move a slider during a drag.
      if (this.isAcknowledged(name)) setControlValue(control, value);
    });
    forEachBinding("data-board", (element, boardData, name) => {
      /** @param {{kind: string}} pointer */
      const sendPointer = (pointer) => this[["hover", "drag"].includes(pointer.kind) ? "sendThrottled" : "sendEvent"](name, pointer);
      const board = this.boards.get(element) ?? new Board(element, this.plot, sendPointer);
      this.boards.set(element, board);
      board.show(boardData);
    });
  }

  /** Replaces the content of `element`, keeping the focus on the same control. @param {HTMLElement} element @param {string} html */
  replaceContent(element, html) {
    const focused = /** @type {HTMLInputElement | null} */ (element.querySelector(":focus"));
    if (!html && element.innerHTML && element.hasAttribute("popover")) element.hidePopover();
    element.innerHTML = html;
    this.applyValues(element, this.values);
    // The answer input takes the focus on the Learn tab, unless another input has it.
    const answerInput = /** @type {HTMLElement | null} */ (element.querySelector("[data-wants-focus]"));
    const canFocus = this.root.matches("[data-view=page][data-tab=learn]:not(:has(.following))") && !this.root.querySelector(":is(input:not([type=checkbox]), select, textarea):focus");
    if (answerInput && canFocus && !matchMedia("(pointer: coarse)").matches) return answerInput.focus({ preventScroll: true });
    if (answerInput && canFocus) answerInput.scrollIntoView({ block: "nearest" }); // focusing would open the on-screen keyboard
    if (!focused) return;
    const controls = /** @type {HTMLInputElement[]} */ ([...element.querySelectorAll("[name]:enabled")]);
    const candidates = controls.filter(({ name, type }) => name === focused.name && type === focused.type);
    const successor = candidates.find(({ value }) => value === focused.value) ?? candidates[0] ?? controls[0];
    successor?.focus({ preventScroll: true });
  }
}

/** @param {HTMLElement} element @param {Record<string, string | number | boolean>} attributes */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "boolean") element.toggleAttribute(name, value);
    else element.setAttribute(name, String(value));
  }
}

/** @param {{name: string, text: string}} file */
async function downloadFile({ name, text }) {
  const href = URL.createObjectURL(name.endsWith(".png") ? await renderPng(text) : new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** Rasterizes `svg` at twice its size. @param {string} svg @returns {Promise<Blob>} */
async function renderPng(svg) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve, reject) => canvas.toBlob((blob) => (blob ? resolve(blob) : reject(new Error("The picture is too large.")))));
}
