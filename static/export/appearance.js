// Fits a widget to the page that hosts it: its light or dark theme, and its language.

const TRANSLATED_ATTRIBUTES = ["aria-label", "title"];

/** Returns whether the CSS `color` is light. A canvas converts it from any color space. @param {string} color */
function isLightColor(color) {
  const context = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  context.fillStyle = color;
  context.fillRect(0, 0, 1, 1);
  const [red, green, blue] = context.getImageData(0, 0, 1, 1).data;
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140;
}

/** Makes `root` dark while the text around it is light, however the site switches its theme. @param {HTMLElement} root */
export function followHostTheme(root) {
  // The probe inherits the host's color, and its transitions signal a change.
  const probe = Object.assign(document.createElement("i"), { className: "probe" });
  root.after(probe);
  const applyTheme = () => {
    const { color, backgroundColor: accent } = getComputedStyle(probe);
    root.dataset.hostTheme = isLightColor(color) ? "dark" : "light";
    root.dataset.accent = accent === "rgba(0, 0, 0, 0)" ? "" : isLightColor(accent) ? "light" : "dark";
  };
  probe.addEventListener("transitionend", applyTheme);
  new ResizeObserver(applyTheme).observe(root); // a hidden element has no transitions
  applyTheme();
}

/** Returns a function that takes the `labels` attribute, and keeps the text in `root` translated by it.
 * @param {HTMLElement} root @returns {(json: string | null) => void} */
export function translateLabels(root) {
  /** @type {Map<string, string>} */
  let labels = new Map();
  /** @type {WeakMap<Node, string>} */
  const originals = new WeakMap();

  /** @param {Node} node a text or an attribute */
  const translateValue = (node) => {
    const original = originals.get(node) ?? node.nodeValue ?? "";
    originals.set(node, original);
    const text = original.replace(/[^·\s]([^·]*[^·\s])?/g, (phrase) => labels.get(phrase) ?? phrase);
    if (text !== node.nodeValue) node.nodeValue = text;
  };
  /** @param {Node} node */
  const translateTree = (node) => {
    if (node instanceof Text) return translateValue(node);
    if (!(node instanceof HTMLElement)) return;
    for (const attribute of node.attributes) if (TRANSLATED_ATTRIBUTES.includes(attribute.name)) translateValue(attribute);
    node.childNodes.forEach(translateTree);
  };
  const observer = new MutationObserver((records) => {
    for (const { addedNodes } of records) addedNodes.forEach(translateTree);
  });

  return (json) => {
    labels = parseLabels(json ?? "{}");
    translateTree(root);
    observer.observe(root, { childList: true, subtree: true });
  };
}

/** @param {string} json */
function parseLabels(json) {
  try {
    const pairs = Object.entries(JSON.parse(json));
    // A slider shows its symbol apart from its words, so "α learning rate" also translates "learning rate".
    const words = pairs.map((pair) => pair.map((text) => text.replace(/^\p{Script=Greek} /u, "")));
    return new Map(/** @type {[string, string][]} */ ([...words, ...pairs]));
  } catch {
    throw new Error(`labels must be JSON such as {"Play": "Abspielen"}; got '${json.slice(0, 40)}'.`);
  }
}
