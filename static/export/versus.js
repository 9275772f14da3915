// A second learner beside a widget's own. It takes the same steps, and the same settings except those that it names.

import { followHostTheme } from "gridq/export/appearance.js";
import { getParameter, parseQuery, specs } from "gridq/export/parameters.js";
import { Widget } from "gridq/export/widget.js";

/**
 * @param {Widget} first
 * @param {import("gridq/export/parameters.js").Parameters} parameters those of `first`
 * @param {string} query the parameters in which the second learner differs
 * @param {() => void} handleChange called at most once an animation frame
 */
export function addSecondLearner(first, parameters, query, handleChange) {
  const { parameters: overrides, errors } = parseQuery(query);
  const { root } = first.screen;
  const board = /** @type {HTMLElement} */ (root.querySelector(".world > .board"));
  const pair = Object.assign(document.createElement("div"), { className: "pair" });
  pair.innerHTML = '<b></b><p class="status" data-html="status"></p><b></b><div></div><p class="status"></p>';
  const [firstCaption, , secondCaption, host, secondStatus] = /** @type {HTMLElement[]} */ ([...pair.children]);
  board.replaceWith(pair);
  firstCaption.after(board);

  const second = new Widget(host, { parameters: { ...parameters, ...overrides, parts: [], play: false }, errors }, false);
  second.screen.root.toggleAttribute("data-second", true);
  followHostTheme(second.screen.root);
  const ready = Promise.all([second.ready, second.remote.sendCommand("getState")]);
  /** @type {Promise<unknown>} */
  let lastSync = ready.catch(() => {});

  /** @param {Record<string, any>} values the outputs of `first` at one time */
  async function syncLearner({ state, world, theme, board: { motion } }) {
    const { remote, screen, page } = second;
    if (state.steps < screen.values.state.steps) await remote.sendCommand("resetRun");
    page.jumpTweenSeconds = motion.seconds;
    if (state.steps > screen.values.state.steps) await remote.sendCommand("advanceSteps", state.steps - screen.values.state.steps);
    const current = { ...screen.values.state.settings, world: screen.values.world, theme: screen.values.theme };
    const changes = Object.entries({ ...state.settings, world, theme }).filter(([name, value]) => !(name in overrides) && value !== current[name]);
    if (changes.length) await remote.sendCommand("setParameters", Object.fromEntries(changes));
  }

  first.screen.listeners.push(({ state, theme }) => {
    const values = { ...first.screen.values };
    if (values.state && (state || theme)) lastSync = lastSync.then(() => syncLearner(values)).catch((error) => first.showNotice(error.message));
  });
  let frameRequest = 0;
  const showBoth = () => {
    frameRequest = 0;
    firstCaption.textContent = formatCaption(first.screen.values, { ...parameters }, Object.keys(overrides));
    secondCaption.textContent = formatCaption(second.screen.values, overrides, Object.keys(overrides));
    secondStatus.innerHTML = second.screen.values.status ?? "";
    handleChange();
  };
  for (const { screen } of [first, second]) {
    screen.listeners.push(({ state }) => {
      if (state && !frameRequest) frameRequest = requestAnimationFrame(showBoth);
    });
  }
  return { ready, getState: () => second.remote.state, waitUntilSynced: () => lastSync };
}

/** Names a learner by its values of the parameters `names`.
 * @param {Record<string, any>} outputs @param {Record<string, any>} parameters @param {string[]} names */
function formatCaption({ state, algorithm_label: algorithm }, parameters, names) {
  const formatValue = (/** @type {string} */ name) => `${specs[name].label ?? name} ${state?.settings[name] ?? getParameter(parameters, name) ?? ""}`;
  return names.map((name) => (name === "algorithm" ? algorithm : formatValue(name))).join(" · ");
}
