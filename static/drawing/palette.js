// The current theme's colors, read from the CSS that gridq/drawing/theme.py generates.

const RAMP = ["low-2", "low-1", "zero", "high-1", "high-2"];
const SHADES = 201; // followed by TERRAIN, as in theme.py
const TERRAIN = ["untried", "wall", "goal", "pit", "hole", "jump"];

/**
 * @typedef {object} Palette
 * @property {Uint32Array} pixels the colour of each shade
 * @property {string[]} textColors the text color that is legible on each shade
 * @property {Record<string, string>} colors by name
 */

/** @param {HTMLElement} element @returns {Palette} */
export function readPalette(element) {
  const probe = element.appendChild(document.createElement("i"));
  /** @param {string} name */
  function readColor(name) {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  }
  /** @param {string} name */
  const readChannels = (name) => (readColor(name).match(/[\d.]+/g) ?? []).slice(0, 3).map(Number);

  const ramp = RAMP.map(readChannels);
  const shades = Array.from({ length: SHADES }, (_, shade) => {
    const position = (shade / (SHADES - 1)) * (ramp.length - 1);
    const stop = Math.min(Math.floor(position), ramp.length - 2);
    return ramp[stop].map((from, channel) => from + (ramp[stop + 1][channel] - from) * (position - stop));
  }).concat(TERRAIN.map(readChannels));

  const palette = {
    pixels: new Uint32Array(Uint8Array.from(shades.flatMap((shade) => [...shade, 255])).buffer),
    textColors: shades.map((shade) => (getLuminance(shade) > 0.2 ? "#0d1320" : "#ffffff")),
    colors: Object.fromEntries(["muted", "faint", "wrong", "q"].map((name) => [name, readColor(name)])),
  };
  probe.remove();
  return palette;
}

/** @param {number[]} channels */
function getLuminance(channels) {
  const [red, green, blue] = channels.map((channel) => (channel / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}
