// The entry point that anywidget loads. Notebooks save this file, so it imports nothing: it asks Python for the rest.

/** @typedef {{modules: Record<string, string>, bokeh: string, style: string}} Sources */
/** @typedef {{Screen: typeof import("gridq/live/screen.js").Screen, sendHandshake: typeof import("gridq/live/host.js").sendHandshake, style: string}} Scripts */

/** By version, for all the widgets in this tab. @type {Map<string, Promise<Scripts | undefined>>} */
const loaded = Reflect.get(globalThis, "gridqScripts") ?? new Map();
Reflect.set(globalThis, "gridqScripts", loaded);

/** One display's messages to Python and back. */
class Channel {
  /** @param {any} model */
  constructor(model) {
    this.model = model;
    this.display = String(Math.random());
    this.closed = new AbortController();
  }

  /** @param {string} kind @param {string} [text] */
  send(kind, text = "") {
    this.model.send({ display: this.display, kind, text });
  }

  /** @param {string} kind @param {(message: any) => void} handler */
  on(kind, handler) {
    /** @param {any} message @param {DataView[]} buffers */
    const listener = (message, buffers) => message.display === this.display && message.kind === kind && handler({ ...message, buffers });
    this.model.on("msg:custom", listener);
    this.onClose(() => this.model.off("msg:custom", listener));
  }

  /** @param {() => void} action */
  onClose(action) {
    this.closed.signal.addEventListener("abort", action);
  }

  /** Python's response, or nothing if the channel closes first. @param {string} kind @returns {Promise<any>} */
  request(kind) {
    return new Promise((resolve) => {
      this.on(kind, resolve);
      this.onClose(() => resolve(undefined));
      this.send(kind);
    });
  }
}

/** @param {{model: any, el: HTMLElement}} output */
function render({ model, el }) {
  let channel = new Channel(model);
  mountScreen(channel, el);
  // Jupyter emits this when the kernel restarts. If Python does not respond, the static image remains.
  model.on("comm_live_update", () => {
    channel.closed.abort();
    channel = new Channel(model);
    mountScreen(channel, el);
  });
  return () => {
    channel.closed.abort();
    channel.send("close");
  };
}

/** @param {Channel} channel @param {HTMLElement} el */
async function mountScreen(channel, el) {
  el.innerHTML = channel.model.get("picture");
  const page = await channel.request("open");
  const scripts = page && (await getScripts(page.version, channel));
  if (!scripts || channel.closed.signal.aborted) return;

  const host = document.createElement("div");
  host.className = "gridq-live";
  host.dataset.lmSuppressShortcuts = "true"; // or keys meant for the grid would act on JupyterLab's cells
  const shadow = host.attachShadow({ mode: "open" });
  shadow.addEventListener("beforeinput", (event) => event.stopPropagation()); // or JupyterLab cancels Enter in a box
  shadow.innerHTML = page.html;
  const root = /** @type {HTMLElement} */ (shadow.firstElementChild);
  shadow.append(createStyleElement(scripts.style));

  const screen = new scripts.Screen(root, JSON.parse(page.plot), (/** @type {object} */ message) => {
    channel.send("control", JSON.stringify(message));
  });
  channel.on("frame", ({ text }) => {
    if (!host.parentNode) el.replaceChildren(host, createStyleElement(buildHidingRule(channel.model.get("hides"), el)));
    screen.receiveFrame(JSON.parse(text));
  });
  channel.onClose(() => screen.close());
  scripts.sendHandshake(screen);
}

/** CSS to hide the picture. JupyterLab may have a copy of this notebook open too, whose picture must stay.
 * @param {string} pictureClass @param {HTMLElement} el */
function buildHidingRule(pictureClass, el) {
  const cell = el.closest(".jp-OutputArea") ? ".jp-OutputArea:has(.gridq-live)" : "";
  return pictureClass && `${cell} .${pictureClass} { display: none }`;
}

/** @param {string} textContent */
const createStyleElement = (textContent) => Object.assign(document.createElement("style"), { textContent });

/** Request the scripts once per `version`. If the requesting channel closes first, the next one retries.
 * @param {string} version @param {Channel} channel */
async function getScripts(version, channel) {
  const fetchScripts = async () => {
    const response = await channel.request("scripts");
    if (!response) return void loaded.delete(version);
    const unzipped = new Blob(response.buffers).stream().pipeThrough(new DecompressionStream("gzip"));
    return loadModules(await new Response(unzipped).json());
  };
  while (!channel.closed.signal.aborted) {
    if (!loaded.has(version)) loaded.set(version, fetchScripts());
    const scripts = await loaded.get(version);
    if (scripts) return scripts;
  }
}

/** A notebook's page cannot be given an import map, so each import is rewritten to a blob URL.
 * Bokeh is imported too: as a global, it would get in the way of the notebook's own Bokeh or Panel.
 * @param {Sources} sources @returns {Promise<Scripts>} */
async function loadModules({ modules, bokeh, style }) {
  /** @param {string} text */
  const createBlobUrl = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  const bokehUrl = createBlobUrl(`const scope = {}; (function () { ${bokeh}\n}).call(scope); export default scope.Bokeh;`);

  const moduleUrls = new Map();
  /** @param {string} name @returns {string} */
  const linkModule = (name) => {
    if (!moduleUrls.has(name)) {
      const text = modules[name].replace(/\b(from|import) "(gridq\/.+?)"/g, (_, word, other) => `${word} "${linkModule(other)}"`);
      moduleUrls.set(name, createBlobUrl(`import Bokeh from "${bokehUrl}"; ${text}`));
    }
    return moduleUrls.get(name);
  };
  const [{ Screen }, { sendHandshake }] = await Promise.all(["gridq/live/screen.js", "gridq/live/host.js"].map((name) => import(linkModule(name))));
  return { Screen, sendHandshake, style };
}

export default { render };
