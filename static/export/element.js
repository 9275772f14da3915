// <gridq-widget>, and the attributes by which the prose around it sets and shows its state.

import { followHostTheme, translateLabels } from "gridq/export/appearance.js";
import { getParameter, normalizeName, parseParameters, specs } from "gridq/export/parameters.js";
import { addSecondLearner } from "gridq/export/versus.js";
import { Widget } from "gridq/export/widget.js";

const PARAMETER_ATTRIBUTES = [...new Set(Object.keys(specs).flatMap((name) => [name, name.replaceAll("_", "-")]))];

class GridqWidget extends HTMLElement {
  static observedAttributes = [...PARAMETER_ATTRIBUTES, "labels"];

  /** @type {Widget | undefined} */
  #widget;
  /** @type {ReturnType<typeof addSecondLearner> | undefined} */
  #versus;
  /** @type {(labels: string | null) => void} */
  #setLabels = () => {};
  /** @type {(ready: Promise<void>) => void} */
  #resolveReady = () => {};

  /** Resolves once the controls work. @type {Promise<void>} */
  ready = new Promise((resolve) => (this.#resolveReady = resolve));

  connectedCallback() {
    if (this.#widget) return;
    const pairs = [...this.attributes].filter(({ name }) => PARAMETER_ATTRIBUTES.includes(name)).map(({ name, value }) => [name, readAttribute(name, value)]);
    const link = parseParameters(/** @type {[string, string][]} */ ([["view", "embed"], ...pairs]));
    const widget = new Widget(this, link, false);
    const { root } = widget.screen;
    this.#widget = widget;
    root.after(document.createElement("slot"));
    root.toggleAttribute("data-has-picture", Boolean(this.querySelector("svg, img")));
    followHostTheme(root);
    this.#setLabels = translateLabels(root);
    const versus = this.getAttribute("versus");
    if (versus) this.#versus = addSecondLearner(widget, link.parameters, versus, () => this.#dispatchChange());
    widget.opened.finally(() => this.attributeChangedCallback("labels", null, this.getAttribute("labels"))).catch(() => {});
    widget.remote.listeners.push(() => this.#versus || this.#dispatchChange());
    this.#resolveReady(Promise.all([widget.ready, this.#versus?.ready, widget.remote.sendCommand("getState")]).then(() => {}));
    this.ready.catch(() => {}); // the widget shows the cause
  }

  /** @param {string} name @param {string | null} oldValue @param {string | null} value */
  async attributeChangedCallback(name, oldValue, value) {
    if (!this.#widget || value === oldValue) return;
    const { isDisplay, default: defaultValue } = specs[normalizeName(name)] ?? {};
    await this.showErrors(async () => {
      if (name === "labels") this.#setLabels(value);
      else if (value !== null) await this.setParameters({ [name]: readAttribute(name, value) });
      else if (isDisplay && defaultValue !== undefined) await this.setParameters({ [name]: getParameter({ view: "embed" }, name) });
    });
  }

  /** Runs `task`, and shows the cause of a failure in the widget. @param {() => Promise<unknown>} task */
  showErrors(task) {
    return task().catch((error) => this.#widget?.showNotice(error.message));
  }

  getState() {
    const state = this.#widget?.remote.state ?? null;
    return state && this.#versus ? { ...state, versus: this.#versus.getState() } : state;
  }

  startPlayback() {
    return this.#sendCommand("startPlayback");
  }

  pausePlayback() {
    return this.#sendCommand("pausePlayback");
  }

  /** @param {number} count */
  advanceSteps(count = 1) {
    return this.#sendCommand("advanceSteps", count);
  }

  resetRun() {
    return this.#sendCommand("resetRun");
  }

  /** @param {Record<string, unknown>} parameters */
  setParameters(parameters) {
    return this.#sendCommand("setParameters", parameters);
  }

  /** @param {string} method @param {unknown} [argument] */
  async #sendCommand(method, argument) {
    if (!this.#widget) await this.ready;
    await this.#widget?.remote.sendCommand(method, argument);
    await this.#versus?.waitUntilSynced();
    return this.getState();
  }

  #dispatchChange() {
    const state = this.getState();
    if (!state) return;
    for (const element of document.querySelectorAll("[data-gridq-show]")) {
      if (findTarget(element) !== this) continue;
      const path = element.getAttribute("data-gridq-show")?.split(".") ?? [];
      const text = String(path.reduce((value, key) => value?.[key] ?? value?.settings?.[key], state) ?? "");
      if (element.textContent !== text) element.textContent = text;
    }
    this.dispatchEvent(new CustomEvent("gridq-change", { detail: state, bubbles: true }));
  }
}

/** An attribute without a value is true, as in HTML. @param {string} name @param {string} value */
const readAttribute = (name, value) => (value === "" && typeof specs[normalizeName(name)].default === "boolean" ? "1" : value);

/** Returns the widget that `data-gridq-for` names, or else the document's first. @param {Element} element */
function findTarget(element) {
  const id = element.closest("[data-gridq-for]")?.getAttribute("data-gridq-for");
  const target = id ? document.getElementById(id) : document.querySelector("gridq-widget");
  return target instanceof GridqWidget ? target : null;
}

if (!customElements.get("gridq-widget")) {
  customElements.define("gridq-widget", GridqWidget);
  document.addEventListener("click", (event) => {
    const control = event.target instanceof Element && event.target.closest("[data-gridq-set]");
    const target = control && findTarget(control);
    if (!control || !target) return;
    if (control.matches('a[href="#"]')) event.preventDefault();
    target.showErrors(() => target.setParameters(Object.fromEntries(new URLSearchParams(control.getAttribute("data-gridq-set") ?? ""))));
  });
}
