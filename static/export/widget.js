// One exported widget. It runs standalone for as long as it can, and then hands the same run over to Python.

import { data, directoryUrl } from "gridq/export/data.js";
import { renderNotice, StandalonePage } from "gridq/export/page.js";
import { formatQuery, needsPython } from "gridq/export/parameters.js";
import { connectPython } from "gridq/export/python.js";
import { mountStage, prefersReducedMotion, selectChanges } from "gridq/export/stage.js";
import { sendHandshake } from "gridq/live/host.js";
import { Remote } from "gridq/live/remote.js";

/** @typedef {import("gridq/export/parameters.js").Parameters} Parameters */

const NO_PYTHON = "This file has no Python, which that needs. Export a folder instead.";

/** @type {Promise<unknown> | undefined} */
let bokehPromise;

function loadBokeh() {
  bokehPromise ??= new Promise((onload, reject) => {
    if ("Bokeh" in window) return onload(null);
    const onerror = () => reject(new Error(`${data.bokeh} is missing, or is not served as JavaScript.`));
    document.head.append(Object.assign(document.createElement("script"), { src: new URL(data.bokeh, directoryUrl), onload, onerror }));
  }).then(() => Bokeh.logger.set_level("warn"));
  return bokehPromise;
}

export class Widget {
  /** @type {any[]} the messages that wait for Python */
  #pendingMessages = [];
  /** @type {MessagePort | null} set once Python has taken over */
  #port = null;
  /** @type {Promise<unknown>} the last of the tasks, which run in order */
  #lastTask;
  /** @type {any} */
  #handshake = {};
  #isPythonRequested = false;
  #pythonFailure = data.worker ? "" : NO_PYTHON;

  /** @param {HTMLElement} host @param {{parameters: Parameters, errors: string[]}} link @param {boolean} isWholePage */
  constructor(host, { parameters, errors }, isWholePage) {
    this.screen = mountStage(host, (message) => this.#receiveMessage(message), isWholePage);
    this.screen.root.insertAdjacentHTML("beforeend", data.waiting);
    this.note = /** @type {HTMLElement} */ (this.screen.root.lastElementChild);
    this.remote = new Remote(this.screen);
    this.page = new StandalonePage((frame) => this.#showFrame(frame), () => this.screen.isVisible && !document.hidden);
    /** @type {{resolve: (value?: unknown) => void, reject: (error: Error) => void}} */
    this.readiness = /** @type {any} */ (null);
    /** Resolves once the controls work. */
    this.ready = new Promise((resolve, reject) => (this.readiness = { resolve, reject }));
    this.ready.catch(() => {}); // the note shows the cause
    sendHandshake(this.screen);
    /** Resolves once the first picture is shown. */
    this.opened = this.#openPage(parameters, errors);
    this.#lastTask = this.opened.catch((error) => this.#failPython(error.message));
  }

  /** @param {string} text */
  showNotice(text) {
    this.screen.applyFrame(selectChanges(this.screen, { notice: renderNotice(text) }));
  }

  /** @param {Parameters} parameters @param {string[]} errors */
  async #openPage(parameters, errors) {
    const { page } = this;
    const { kept, kept_step: step, preferences } = this.#handshake;
    const keptScene = kept?.includes('"standalone":') ? { ...JSON.parse(kept), step } : null;
    if (keptScene) this.#handshake.kept = null;
    // A link that leads to a certain moment waits there.
    const play = parameters.play ?? !["v", "step", "scene", "lesson", "figure", "tab"].some((name) => name in parameters);
    const more = parameters.view !== "embed" && preferences?.more === true && { more: true };
    const bokehLoaded = loadBokeh();
    bokehLoaded.catch(() => {});
    page.beforeFirstFrame = bokehLoaded;
    if (!this.#handshake.kept && (await page.openRun(keptScene?.standalone ?? { ...more, ...parameters }, keptScene))) {
      page.setPlaying(keptScene ? keptScene.page.playing : play && !prefersReducedMotion);
      this.readiness.resolve();
    } else {
      this.#handshake.kept = kept;
      const isSameWorld = await page.openPlaceholder({ ...parameters, play });
      this.note.dataset.unprepared = isSameWorld && !kept ? "run" : "world";
    }
    this.showNotice(errors.join("\n"));
    if (page.run && !needsPython(page.parameters)) return;
    this.#showNote(page.run ? "partial" : "unprepared");
    const observer = new IntersectionObserver((entries) => entries.some((entry) => entry.isIntersecting) && this.#requestPython());
    observer.observe(this.screen.root);
  }

  /** @param {Record<string, any>} frame */
  #showFrame(frame) {
    const changes = selectChanges(this.screen, frame);
    this.screen.applyFrame(changes);
    for (const listener of this.screen.listeners) listener(changes);
  }

  /** @param {() => unknown} task */
  #enqueueTask(task) {
    this.#lastTask = this.#lastTask.then(task).catch(reportError);
  }

  /** @param {{name?: string, value?: any, number?: number}} message */
  #receiveMessage(message) {
    if (message.name === "hello") this.#handshake = message.value;
    else this.#enqueueTask(() => this.#handleMessage(message));
  }

  /** @param {{name?: string, value?: any, number?: number}} message */
  async #handleMessage(message) {
    const { name, value, number } = message;
    if (name && name !== "board" && name !== "command") this.showNotice("");
    if (this.#port) return this.#port.postMessage({ message });
    if (!name) return;
    this.screen.values.heard = number;
    this.screen.flushEvent();
    // A pointer that passes over the grid, or scrolls past it, is no reason to download Python.
    if (name === "dismiss" || (name === "board" && !(value.kind === "tap" && this.#isPythonRequested))) return;

    const [method, argument] = name === "command" ? [value.method, value.argument] : (this.page.translateEvent(name, value) ?? []);
    /** @param {string} [error] */
    const sendReply = (error) => (name === "command" ? this.#showFrame({ replies: [{ id: value.id, error }] }) : error && this.showNotice(error));
    try {
      delete this.screen.values[name]; // so that the control is redrawn, even if its value is refused
      if (method && (await this.page.runCommand(method, argument))) {
        if (name === "more") this.#pendingMessages.push(message); // Python stores it as a preference
        return void Promise.resolve(this.page.jump?.ended).then(() => sendReply());
      }
      if (this.#pythonFailure) throw new Error(this.#pythonFailure);
      this.#pendingMessages.push(message);
      if (method === "getState") return;
      this.#showNote("asked");
      this.#requestPython();
    } catch (error) {
      sendReply(/** @type {Error} */ (error).message);
    } finally {
      if (this.page.run && name !== "command") this.page.renderPage();
    }
  }

  async #requestPython() {
    if (this.#isPythonRequested) return;
    this.#isPythonRequested = true;
    try {
      if (this.#pythonFailure) throw new Error(this.#pythonFailure);
      const port = await connectPython();
      port.onmessage = ({ data: { ready, frame, failed } }) => {
        if (failed !== undefined) this.#failPython(failed);
        else if (ready) this.#enqueueTask(() => this.#handOver(port));
        else this.#showPythonFrame(JSON.parse(frame));
      };
      const { page, screen } = this;
      const query = formatQuery({ ...page.parameters, ...(page.run && { play: false, step: 0 }) });
      port.postMessage({ opening: { query, hello: this.#handshake, whole_page: screen.root.hasAttribute("data-whole-page"), ...data.defaults } });
    } catch (error) {
      this.#failPython(/** @type {Error} */ (error).message);
    }
  }

  /** @param {MessagePort} port */
  async #handOver(port) {
    const { page, screen, remote } = this;
    await page.jump?.ended;
    const position = page.run && { scene: page.buildScene(), rate: page.run.machine.getVariable("playback.rate") };
    page.isPlaying = false;
    const subscription = remote.isSubscribed ? [{ name: "command", value: { id: 0, method: "getState" } }] : [];
    port.postMessage({ handover: { position, messages: [...this.#pendingMessages, ...subscription], heard: screen.values.heard ?? 0 } });
    this.#port = port;
  }

  /** @param {Record<string, any>} frame */
  #showPythonFrame(frame) {
    if (this.note.isConnected && !frame.notice) delete frame.notice; // the link's errors stay until they are dismissed
    this.note.remove();
    [this.#pendingMessages, this.page.run] = [[], /** @type {any} */ (null)];
    this.screen.root.toggleAttribute("data-live", true);
    this.screen.receiveFrame(frame);
    this.readiness.resolve();
  }

  /** @param {string} cause */
  #failPython(cause) {
    [this.#pythonFailure, this.#port] = [cause, null];
    this.screen.root.append(this.note);
    this.#showNote("failed");
    /** @type {HTMLElement} */ (this.note.querySelector("span")).textContent = cause;
    const commands = this.#pendingMessages.splice(0).filter(({ name }) => name === "command");
    this.#showFrame({ replies: commands.map(({ value }) => ({ id: value.id, error: cause })) });
    this.readiness.reject(new Error(cause));
  }

  /** @param {string} state */
  #showNote(state) {
    this.note.dataset.state = state;
    for (const line of this.note.querySelectorAll("p")) line.hidden = line.dataset.state !== state;
  }
}
