// The single file: plays and scrubs a run that app/gridq/export/recording.py recorded.

import { data, loadJson } from "gridq/export/data.js";
import { mountStage, prefersReducedMotion, selectChanges } from "gridq/export/stage.js";

/** @type {{seconds: number, step: number, paused: object, playing: object}[]} */
const samples = await loadJson("recording");
// Each frame is stored as a delta, and is filled out so that any one can be shown.
for (const [index, sample] of samples.entries()) sample.paused = { ...samples[index - 1]?.paused, ...sample.paused };
const lastIndex = samples.length - 1;
let [currentIndex, isPlaying, timer] = [0, false, 0];

const screen = mountStage(/** @type {HTMLElement} */ (document.getElementById("stage")), ({ name, value }) => {
  const isAtEnd = currentIndex === lastIndex;
  if (name === "scrub") showSample(Number(value), false);
  else if (name === "play" || name === "key") showSample(isAtEnd ? 0 : currentIndex, isAtEnd || !isPlaying);
});

/** @param {number} index @param {boolean} shouldPlay */
function showSample(index, shouldPlay) {
  [currentIndex, isPlaying] = [index, shouldPlay && index < lastIndex];
  const { seconds, step, paused, playing } = samples[index];
  const controls = { keys: [" "], heard: screen.eventCount, scrub: index, scrubber: { max: lastIndex, "aria-valuetext": `Step ${step}` } };
  screen.applyFrame(selectChanges(screen, { ...paused, ...(isPlaying && playing), ...controls }));
  clearTimeout(timer);
  const showNext = () => showSample(index + Number(screen.isVisible && !document.hidden), true);
  if (isPlaying) timer = setTimeout(showNext, 1000 * (samples[index + 1].seconds - seconds));
}

const grid = /** @type {HTMLElement} */ (screen.root.querySelector(".grid"));
Object.assign(grid, { role: "img", ariaLabel: "The grid", tabIndex: -1 });
showSample(data.opens_at_end ? lastIndex : 0, !prefersReducedMotion);
