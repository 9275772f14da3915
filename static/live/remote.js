// The commands with which a host page drives a widget. app/gridq/ui/remote.py is their other end.

/** @typedef {import("gridq/live/screen.js").Screen} Screen */

export const METHODS = ["getState", "startPlayback", "pausePlayback", "advanceSteps", "resetRun", "setParameters"];
const MAX_STEPS = 1e9; // in one `advanceSteps`

export class Remote {
  /** @type {{id: number, resolve: (state: any) => void, reject: (error: Error) => void} | null} */
  #pending = null;
  /** @type {Promise<unknown>} */
  #lastCommand = Promise.resolve();
  #commandCount = 0;
  #frameRequest = 0;
  /** @type {((state: any) => void)[]} called at most once an animation frame */
  listeners = [];

  /** @param {Screen} screen */
  constructor(screen) {
    this.screen = screen;
    screen.listeners.push((frame) => {
      if (frame.state) this.#scheduleListeners();
      const reply = frame.replies?.find((/** @type {any} */ { id }) => id === this.#pending?.id);
      if (reply?.error) this.#pending?.reject(new Error(reply.error));
      else if (reply) this.#pending?.resolve(this.state);
      if (reply) this.#pending = null;
      if (this.#pending && frame.number) screen.send({ shown: frame.number }); // or Python would rest while off screen
    });
  }

  /** Python outputs the state only after a first command. */
  get isSubscribed() {
    return this.#commandCount > 0;
  }

  /** A copy of the latest state, or null before there is one. */
  get state() {
    return structuredClone(this.screen.values.state ?? null);
  }

  /** Runs a command after the earlier ones, and resolves to the state after it.
   * @param {string} method @param {any} [argument] */
  async sendCommand(method, argument) {
    if (!METHODS.includes(method)) throw new Error(`method must be one of ${METHODS.join(", ")}; got '${method}'.`);
    if (method === "advanceSteps" && !(Number.isInteger(argument) && argument >= 0 && argument <= MAX_STEPS)) {
      throw new Error(`count must be a whole number from 0 to ${MAX_STEPS.toLocaleString("en")}; got '${argument}'.`);
    }
    if (method === "setParameters" && Object.prototype.toString.call(argument) !== "[object Object]") {
      throw new Error(`parameters must be an object such as {epsilon: 0}; got '${argument}'.`);
    }
    const id = ++this.#commandCount;
    const texts = method === "setParameters" && Object.entries(argument).map(([name, value]) => [name, String(value)]);
    const send = () =>
      new Promise((resolve, reject) => {
        this.#pending = { id, resolve, reject };
        if (this.screen.receivedNumber) this.screen.send({ shown: this.screen.receivedNumber });
        this.screen.sendEvent("command", { id, method, argument: texts ? Object.fromEntries(texts) : argument });
      });
    this.#lastCommand = this.#lastCommand.then(send, send);
    return this.#lastCommand;
  }

  #scheduleListeners() {
    this.#frameRequest ||= requestAnimationFrame(() => {
      this.#frameRequest = 0;
      for (const listener of this.listeners) listener(this.state);
    });
  }
}

/** Takes commands from the parent window alone, and posts it the state from its first command on. @param {Remote} remote */
export function serveParent(remote) {
  if (parent === window) return;
  let targetOrigin = "";
  remote.listeners.push((state) => targetOrigin && parent.postMessage({ gridq: "change", state }, targetOrigin));
  addEventListener("message", async ({ source, origin, data }) => {
    if (source !== parent || data?.gridq !== "command") return;
    targetOrigin = origin === "null" || origin === "file://" ? "*" : origin;
    const result = await remote.sendCommand(data.method, data.argument).then(
      (state) => ({ state }),
      (error) => ({ error: error.message }),
    );
    parent.postMessage({ gridq: "reply", id: data.id, ...result }, targetOrigin);
  });
  parent.postMessage({ gridq: "ready" }, "*");
}
