// A prepared run without Python. It calls the kernels that app/gridq/export/prepare.py compiled, and packs their
// outputs as the frames that the page would send.

import { Machine } from "gridq/export/machine.js";

const BATCH_MS = 4; // a longer call would delay input, and keep the kernel in the engine's baseline tier

/** Formats `value` as Python does for `specification`: ".2f" or ".6g", with the page's symbols.
 * @param {number} value @param {string} specification @returns {string} */
export function formatNumber(value, specification) {
  const digits = parseInt(specification.slice(1), 10);
  if (!Number.isFinite(value)) return value < 0 ? "−∞" : "∞";
  const exponent = Number(value.toExponential(Math.max(digits - 1, 0)).split("e")[1]);
  const isGeneral = specification.endsWith("g");
  if (isGeneral && (exponent < -4 || exponent >= digits)) {
    return `${formatNumber(value / 10 ** exponent, specification)}e${exponent}`.replace("-", "−");
  }
  const decimals = isGeneral ? digits - 1 - exponent : digits;
  // `toFixed` rounds an exact tie away from zero, and Python rounds it to even.
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 4 === 1;
  const text = (isTie ? value - value * Number.EPSILON : value).toFixed(decimals).replace("-", "−");
  return isGeneral && decimals ? text.replace(/\.?0+$/, "") : text;
}

/** @param {string} template @param {Record<string, unknown>} fields */
export const fillTemplate = (template, fields) => template.replace(/\{(\w+)\}/g, (_, name) => String(fields[name]));

/** @param {Uint8Array} bytes */
const encodeBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

export class StandaloneRun {
  /** @param {any} prepared @param {any} formats @param {Record<string, any>} settings */
  static async load(prepared, formats, settings) {
    const run = new StandaloneRun(await Machine.load(prepared.run.image), prepared, formats);
    run.restartRun(settings);
    return run;
  }

  /** @param {Machine} machine @param {any} prepared @param {any} formats */
  constructor(machine, prepared, formats) {
    this.machine = machine;
    this.prepared = prepared;
    this.formats = formats;
    /** @type {Record<string, any>} */
    this.settings = {};
    /** @type {Record<string, any>} */
    this.initialSettings = {};
    /** @type {[number, string, number][]} the change log of a scene */
    this.changes = [];
    this.batchSize = 1;
    /** @type {any} */
    this.motion = null;
  }

  get steps() {
    return this.machine.getVariable("now.steps");
  }

  /** Whether a typed rule gave a number that is not finite, which ends the run. */
  get isHalted() {
    return this.machine.getVariable("update_kind") === this.formats.haltedKind;
  }

  /** Returns the scene from which Python reproduces this run. */
  buildScene() {
    return { ...this.prepared.scene, settings: this.initialSettings, changes: this.changes, step: this.steps };
  }

  /** @param {Record<string, any>} settings */
  restartRun(settings = this.settings) {
    this.machine.resetMemory();
    [this.settings, this.initialSettings, this.changes] = [{ ...settings }, { ...settings }, []];
    this.motion = null;
    for (const name of this.prepared.run.liveSettings) this.#writeSetting(name, settings[name]);
  }

  /** @param {string} name @param {number} value */
  changeSetting(name, value) {
    const [step, lastName] = this.changes.at(-1) ?? [];
    if (step === this.steps && lastName === name) this.changes.pop();
    this.changes.push([this.steps, name, value]);
    this.#writeSetting(name, value);
    this.batchSize = 1; // a step may now take far longer
  }

  /** The decay of α or ε restarts from `value`. @param {string} name @param {number} value */
  #writeSetting(name, value) {
    this.settings[name] = value;
    this.machine.setVariables({ [`settings.${name}`]: value, [`now.${name}`]: value });
  }

  /** Returns the number of steps due after `seconds` at `speed`. @param {number} seconds @param {number | string} speed */
  takeDueSteps(seconds, speed) {
    const { due_steps: dueSteps } = this.machine.callKernel("pace", { seconds, speed: Number(speed) || 0 });
    return speed === "flat out" ? Infinity : dueSteps;
  }

  /** Advances to `lastStep`, until `deadline`, or until the rule halts.
   * @param {number} lastStep @param {number} deadline as for `performance.now()` */
  advanceTo(lastStep, deadline) {
    for (let time = performance.now(); this.steps < lastStep && !this.isHalted; ) {
      const [count, startTime] = [Math.min(this.batchSize, lastStep - this.steps), time];
      this.machine.callKernel("learn", { last_step: this.steps + count });
      time = performance.now();
      if (time - startTime > BATCH_MS) this.batchSize = Math.ceil(count / 2);
      else if (count === this.batchSize) this.batchSize *= 2;
      if (time > deadline) break;
    }
  }

  /** Returns the outputs that depend on the run, and the `state` that a host page reads.
   * @param {boolean} [isPlaying] if false, the color scale depends on the current values alone */
  renderFrame(isPlaying = false) {
    const { machine, settings, steps, formats } = this;
    const { run, frame } = this.prepared;
    const hasMoved = !this.motion || steps !== machine.getVariable("playback.drawn_steps");
    if (machine.entries.refresh) machine.callKernel("refresh");
    const drawn = machine.callKernel("draw", isPlaying ? {} : { "playback.limit": 0 });
    if (hasMoved) {
      const keyframes = machine.getArray("canvas.keyframes");
      const stops = Array.from({ length: drawn.keyframe_count }, (_, index) => [...keyframes.subarray(3 * index, 3 * index + 3)]);
      this.motion = { stops, seconds: stops.length > 1 ? machine.getVariable("playback.tween_seconds") : 0, step: steps };
    }

    // Each array has an entry for every state, of which the agent's layer is shown.
    const { rows, columns, moves } = frame.board;
    const layer = Math.floor(machine.getVariable("now.state") / (rows * columns));
    /** @param {string} name @param {number} [block] @param {number} [size] */
    const getBlock = (name, block = layer, size = rows * columns) => machine.getArray(`canvas.${name}`).subarray(block * size, (block + 1) * size);
    const values = getBlock("values");
    const labels = Array.from(run.hasLabels ? getBlock("formats") : [], (index, cell) => {
      const specification = formats.labels[index] ?? "";
      return specification.startsWith(".") ? formatNumber(values[cell], specification) : specification;
    });
    /** @type {string[]} */
    const kinds = run.arrowKinds;
    const arrows = Object.fromEntries(kinds.map((kind, index) => [kind, encodeBase64(getBlock("arrows", index * run.layerFrames.length + layer))]));
    const cells = { ...frame.board.cells, shades: encodeBase64(getBlock("shades")), labels: labels.join("|"), arrows };
    if (cells.chances) cells.chances = encodeBase64(getBlock("chances", layer, rows * columns * moves.length));

    const [verdictKind, template] = run.verdicts[drawn.finding];
    const verdict = verdictKind && fillTemplate(template, { actual: formatNumber(drawn.error, ".2g") });
    const details = Object.entries({ alpha: "α", epsilon: "ε" }).flatMap(([name, symbol]) => {
      const current = machine.getVariable(`now.${name}`);
      return current === settings[name] ? [] : [`${symbol} now ${formatNumber(current, ".2g")}`];
    });
    details.push(steps ? verdict : "nothing learned yet");
    const episodes = machine.getVariable("now.episodes");
    const status = fillTemplate(formats.status, { episodes, steps, details: details.filter(Boolean).join(" · ") });
    const table = Array.from(values, (value) => (Number.isFinite(value) ? value : null));
    return {
      board: { ...frame.board, cells, motion: this.motion },
      ...run.layerFrames[layer],
      legend: fillTemplate(run.legend, { limit: formatNumber(drawn["playback.limit"], ".6g") }),
      status: details.some(Boolean) ? status : status.replace(/<span class="more">.*/, ""),
      state: {
        ...{ steps, episodes, settings: { ...settings }, verdict, verdictKind },
        values: Array.from({ length: rows }, (_, row) => table.slice(row * columns, (row + 1) * columns)),
      },
    };
  }
}
