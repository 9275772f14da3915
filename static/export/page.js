// The page of a prepared widget without Python. It handles the events and commands that it can, and reports the rest.

import { data, loadJson } from "gridq/export/data.js";
import { findWidget, getParameter, needsPython, parseParameters, specs } from "gridq/export/parameters.js";
import { fillTemplate, formatNumber, StandaloneRun } from "gridq/export/standalone.js";

/** @typedef {import("gridq/export/parameters.js").Parameters} Parameters */

const FRAME_MS = 30; // the interval between frames, as on a server
const SLICE_MS = 12; // of learning, before the browser gets a turn
const MAX_TICK_SECONDS = 0.25; // a longer delay is not made up for
const HALTED = "The rule gave a number that is not finite, so the run has stopped. Reset it.";

/** Resolves in a new task, without the minimum delay of a nested timer. */
const yieldToBrowser = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });

export class StandalonePage {
  /** @param {(frame: Record<string, any>) => void} showFrame @param {() => boolean} isVisible */
  constructor(showFrame, isVisible) {
    this.showFrame = showFrame;
    this.isVisible = isVisible;
    /** @type {Parameters} */
    this.parameters = {};
    /** @type {any} the document that `prepare_widget` returns */
    this.prepared = null;
    /** @type {StandaloneRun} unset if the run needs Python */
    this.run = /** @type {any} */ (null);
    /** @type {{lastStep: number, ended: Promise<unknown>, end: () => void} | null} an advance at maximum speed */
    this.jump = null;
    this.jumpTweenSeconds = data.formats.stepSeconds;
    this.isPlaying = false;
    this.isLooping = false;
    /** @type {Promise<unknown> | null} what a frame needs, which loads while the run does */
    this.beforeFirstFrame = null;
  }

  /** Starts the prepared run for `parameters`. Returns false, changing nothing, if there is none.
   * @param {Parameters} parameters @param {any} [scene] replaces the prepared scene */
  async openRun(parameters, scene) {
    const widget = findWidget(parameters);
    const prepared = widget && (await loadJson(widget.file));
    const lastStep = scene?.step ?? parameters.step ?? prepared?.scene.step;
    if (!widget || !prepared.run || lastStep > prepared.run.maxSteps) return false;
    const settings = { ...prepared.scene.settings };
    for (const name in widget.defaults) settings[name] = scene?.settings[name] ?? parameters[name] ?? widget.defaults[name];
    if (Object.keys(settings).some((name) => settings[name] !== prepared.scene.settings[name] && !prepared.run.liveSettings.includes(name))) return false;

    const run = await StandaloneRun.load(prepared, data.formats, settings);
    await this.beforeFirstFrame;
    this.#endJump();
    [this.run, this.prepared, this.parameters] = [run, prepared, { ...prepared.page, ...parameters }];
    this.renderPage(prepared.frame);
    await this.#replayChanges((scene ?? prepared.scene).changes, lastStep);
    return true;
  }

  /** Shows the opening picture of the world in `parameters`. Returns false if only another world's is prepared.
   * @param {Parameters} parameters */
  async openPlaceholder(parameters) {
    const { world, scene, lesson, figure, tab } = parameters;
    const widget = findWidget(parameters) ?? (scene || lesson || figure ? undefined : findWidget(world ? { world, tab } : { tab }));
    [this.parameters, this.prepared] = [parameters, await loadJson((widget ?? data.widgets[0]).file)];
    await this.beforeFirstFrame;
    this.renderPage(this.prepared.frame);
    return Boolean(widget);
  }

  /** Returns the command that is equivalent to a control's event, if there is one.
   * @param {string} name @param {any} value @returns {[string, unknown?] | undefined} */
  translateEvent(name, value) {
    const control = name === "key" ? { " ": "play", ".": "step" }[/** @type {" "} */ (value.replace("board:", ""))] : name.replace(/:typed$/, "");
    if (control === "play") return [this.isPlaying ? "pausePlayback" : "startPlayback"];
    if (control === "step") return ["advanceSteps", 1];
    if (control === "reset") return ["resetRun"];
    if (control === "speed") return ["setParameters", { speed: specs.speed.choices[value] }];
    return specs[control]?.isSetting || ["world", "more", "theme"].includes(control) ? ["setParameters", { [control]: value }] : undefined;
  }

  /** Returns whether it could run the command, and throws the cause of a bad `argument`.
   * @param {string} method @param {any} argument */
  async runCommand(method, argument) {
    if (!this.run) return false;
    if (method === "setParameters") return this.#setParameters(argument);
    if (method === "getState") return true;
    if (this.run.isHalted && ["startPlayback", "advanceSteps"].includes(method)) throw new Error(HALTED);
    this.setPlaying(method === "startPlayback");
    if (method === "advanceSteps") this.#startJump(this.run.steps + argument, this.jumpTweenSeconds);
    if (method === "resetRun") {
      this.run.restartRun();
      this.renderPage();
    }
    return true;
  }

  /** @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    this.#endJump();
    if (isPlaying === this.isPlaying) return;
    this.isPlaying = isPlaying;
    this.run.machine.setVariables({ "playback.carry": 1 }); // the first step is due at once
    this.renderPage();
    this.#runLoop();
  }

  /** Returns the scene from which Python, or this page after a reload, continues. */
  buildScene() {
    const display = Object.entries(this.parameters).filter(([name]) => specs[name]?.isDisplay && !["play", "step", "pick", "stage"].includes(name));
    return { ...this.run.buildScene(), page: { ...Object.fromEntries(display), playing: this.isPlaying } };
  }

  /** @param {Record<string, unknown>} rawValues */
  async #setParameters(rawValues) {
    const { parameters: values, errors } = parseParameters(Object.entries(rawValues));
    if (errors.length) throw new Error(errors[0]);
    const { settings, steps, changes, initialSettings } = this.run;
    /** @type {Parameters} */
    const { step, play, ...merged } = { ...this.parameters, step: undefined, play: undefined, ...values };
    const changed = Object.keys(values).filter((name) => !specs[name].isDisplay && values[name] !== settings[name]);
    const isLiveChange = changed.every((name) => this.prepared.run.liveSettings.includes(name));
    // Only Python keeps the changes that follow the step of a rewind.
    const hasFuture = isLiveChange && step < steps && (changed.length > 0 || changes.some(([changeStep]) => changeStep > step));
    if (needsPython({ view: "embed", ...values }) || hasFuture || step > this.prepared.run.maxSteps) return false;

    if (isLiveChange) {
      this.parameters = merged;
      if (step < steps) this.run.restartRun(initialSettings);
      else for (const name of changed) this.run.changeSetting(name, values[name]);
      if (step !== undefined) {
        this.setPlaying(false);
        await this.#replayChanges(step < steps ? changes : [], step);
      }
    } else {
      // A new run keeps the current settings, except that a new world brings its own γ.
      const liveSettings = Object.entries(settings).filter(([name]) => specs[name].isLive);
      const next = { ...merged, ...Object.fromEntries(liveSettings), ...("world" in values && { gamma: undefined }), ...values, step };
      const restarts = changed.every((name) => specs[name].restartsRun || specs[name].isLive);
      if (!restarts || !(await this.openRun(Object.fromEntries(Object.entries(next).filter(([, value]) => value !== undefined))))) return false;
    }
    if (play !== undefined) this.setPlaying(play);
    this.renderPage();
    return true;
  }

  /** @param {[number, string, number][]} changes @param {number} lastStep */
  async #replayChanges(changes, lastStep) {
    for (const [step, name, value] of changes.filter(([changeStep]) => changeStep <= lastStep)) {
      await this.#startJump(step, 0);
      this.run.changeSetting(name, value);
    }
    await this.#startJump(lastStep, 0);
    this.renderPage();
  }

  /** @param {number} lastStep @param {number} tweenSeconds */
  #startJump(lastStep, tweenSeconds) {
    this.run.machine.setVariables({ "playback.tween_seconds": tweenSeconds });
    let end = () => {};
    const ended = new Promise((resolve) => (end = () => resolve(null)));
    this.jump = { lastStep, ended, end };
    this.#runSlice(0);
    this.#runLoop();
    return ended;
  }

  #endJump() {
    this.jump?.end();
    this.jump = null;
  }

  async #runLoop() {
    if (this.isLooping) return;
    this.isLooping = true;
    for (let [time, frameTime, isBehind] = [performance.now(), 0, true]; this.jump || this.isPlaying; ) {
      await (isBehind ? yieldToBrowser() : new Promise((resolve) => setTimeout(resolve, FRAME_MS)));
      const seconds = Math.min((performance.now() - time) / 1000, MAX_TICK_SECONDS);
      time = performance.now();
      isBehind = Boolean(this.jump || (this.isPlaying && this.isVisible())) && !this.#runSlice(seconds);
      if (isBehind && time > frameTime + 2 * FRAME_MS) {
        frameTime = time;
        this.#renderRun();
      }
    }
    this.isLooping = false;
  }

  /** Takes the steps that are due, and returns false if time ran out first. @param {number} seconds */
  #runSlice(seconds) {
    const { run, jump } = this;
    const firstStep = run.steps;
    const lastStep = jump?.lastStep ?? firstStep + run.takeDueSteps(seconds, getParameter(this.parameters, "speed"));
    run.advanceTo(lastStep, performance.now() + SLICE_MS);
    if (run.steps < lastStep && !run.isHalted) return false;
    if (run.isHalted) this.setPlaying(false);
    if (run.steps > firstStep) this.#renderRun();
    this.#endJump();
    return true;
  }

  /** @param {object} [baseFrame] */
  #renderRun(baseFrame) {
    const frame = this.run.renderFrame(this.isPlaying);
    this.showFrame({ ...baseFrame, ...frame, state: { ...frame.state, playing: this.isPlaying }, kept_step: this.run.steps });
  }

  /** Shows `baseFrame`, with the outputs that depend on the display and the settings. @param {object} [baseFrame] */
  renderPage(baseFrame) {
    const { prepared, parameters, isPlaying, run } = this;
    const [view, theme, more, speed, parts] = ["view", "theme", "more", "speed", "parts"].map((name) => getParameter(parameters, name));
    const settingNames = parts.filter((/** @type {string} */ part) => specs[part]?.isSetting);
    const speedLabel = typeof speed === "string" ? speed : `${speed.toLocaleString("en")}/s`;
    /** @type {Record<string, any>} */
    const frame = {
      ...baseFrame,
      ...{ theme, playing: isPlaying, play_label: data.formats.playLabels[Number(isPlaying)] },
      ...{ speed: specs.speed.choices.indexOf(speed), speed_label: speedLabel, speed_slider: { "aria-valuetext": speedLabel } },
      root: { ...prepared.frame.root, "data-view": view, "data-theme": theme, "data-more": more },
      more_button: { value: Number(!more), "aria-expanded": String(more) },
      announce: { "aria-live": isPlaying ? "off" : "polite" },
      keys: view === "page" ? prepared.frame.keys : ["board: ", "board:."],
      settings: view === "page" ? prepared.frame.settings : selectControls(prepared.frame.settings, parts),
      callout: "",
    };
    for (const name of Object.keys(prepared.frame).filter((output) => output.startsWith("part:"))) {
      const isListed = parts.includes(name.slice("part:".length)) || (name === "part:sliders" && settingNames.length > 0);
      frame[name] = { hidden: view !== "page" && !isListed };
    }
    if (!run) return this.showFrame(frame);

    for (const name of prepared.run.liveSettings) {
      const value = run.settings[name];
      const isRound = data.formats.primary.includes(name) && value === Number(value.toFixed(2));
      Object.assign(frame, { [name]: value, [`${name}:typed`]: formatNumber(value, isRound ? ".2f" : ".12g") });
    }
    this.#renderRun({ ...frame, kept: JSON.stringify({ ...this.buildScene(), standalone: parameters }) });
  }
}

/** Returns the rows of the settings' `html` that `parts` selects. @param {string} html @param {string[]} parts */
function selectControls(html, parts) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  const rows = /** @type {HTMLElement[]} */ ([...content.querySelectorAll("[data-setting]")]);
  const selected = rows.filter((row) => parts.includes(row.dataset.setting ?? "") || (parts.includes("sliders") && row.parentNode === content));
  return selected.map((row) => row.outerHTML).join("");
}

/** @param {string} text */
export function renderNotice(text) {
  const escaped = Object.assign(document.createElement("p"), { textContent: text }).innerHTML;
  return text && fillTemplate(data.formats.notice, { text: escaped });
}
