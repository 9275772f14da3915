// Converts a `Picture` to the data columns of Bokeh's glyphs. A cell is 1 × 1, and row r lies at y = −r.

/**
 * @typedef {import("gridq/drawing/palette.js").Palette} Palette
 *
 * @typedef {object} ArrowGeometry the tables of gridq/drawing/marks.py
 * @property {Record<string, number[][][]>} shapes
 * @property {Record<string, [number, string]>} styles
 *
 * @typedef {object} Picture
 * @property {number} rows
 * @property {number} columns
 * @property {number[][]} moves (down, right) for each action
 * @property {Cells} cells
 * @property {{stops: number[][], seconds: number}} motion
 *
 * @typedef {object} Cells bytes are in base64
 * @property {number} parts per cell: 1, or one wedge per action
 * @property {string} shades a byte for each part
 * @property {string} whole with wedges, a byte per cell: 1 if it is undivided
 * @property {string} labels one per part, separated by "|"
 * @property {Record<string, string>} arrows for each style, a byte for each cell with a bit for each action
 * @property {string} [chances] a byte for each cell and action, the probabilities that scale the arrows
 */

const MIN_SIZES = { arrow: 11, number: 40, wedgeNumber: 13, seam: 24 }; // px per cell, or per wedge
const MAX_HAIRLINE_WIDTH = 1.25; // px; a thinner line is drawn 1 px wide, which a canvas strokes several times as fast
const [ZERO, SEAM] = [100, 255]; // the middle shade, which draws the lines between wedges

/** @param {string} base64 */
function decodeBytes(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** @param {Picture} picture @param {number} cellSize */
function hasRoomForLabels({ cells }, cellSize) {
  return cells.labels !== "" && cellSize >= (cells.parts > 1 ? MIN_SIZES.wedgeNumber * cells.parts : MIN_SIZES.number);
}

/** @param {Picture} picture @param {Palette} palette @param {number} cellSize */
export function buildHeatmap({ rows, columns, moves, cells }, palette, cellSize) {
  const shades = decodeBytes(cells.shades);
  const whole = decodeBytes(cells.whole);
  const side = cells.parts > 1 ? Math.max(3, Math.round(cellSize)) : 1;
  const wedgeByPixel = Uint8Array.from({ length: side * side }, (_, pixel) => {
    const [y, x] = [Math.floor(pixel / side), pixel % side].map((index) => index + 0.5 - side / 2);
    const alignments = moves.slice(0, cells.parts).map(([down, right]) => (down * y + right * x) / Math.hypot(down, right));
    const [first, second] = alignments.toSorted((one, other) => other - one);
    return side > MIN_SIZES.seam && first - second < 0.5 ? SEAM : alignments.indexOf(first);
  });
  const pixels = new Uint32Array(rows * side * columns * side);
  for (let y = 0, pixel = 0; y < rows * side; y++) {
    const [firstCell, firstWedge] = [Math.floor(y / side) * columns, (y % side) * side];
    for (let column = 0; column < columns; column++) {
      const first = (firstCell + column) * cells.parts;
      const hasSeams = !whole[firstCell + column];
      for (let x = 0; x < side; x++) {
        const wedge = wedgeByPixel[firstWedge + x];
        pixels[pixel++] = palette.pixels[wedge !== SEAM ? shades[first + wedge] : hasSeams ? ZERO : shades[first]];
      }
    }
  }
  const { Uint32NDArray } = Bokeh.require("core/util/ndarray");
  const image = new Uint32NDArray(pixels.buffer, [rows * side, columns * side]);
  return { image: [image], y: [-rows], width: [columns], height: [rows] };
}

/** Return the polylines of a cell's arrows, as [x, y] from its center with y downward, for a radius of 1.
 * @param {ArrowGeometry} geometry @param {number[][]} moves @param {string} kind
 * @param {number} mask a bit for each action @param {((action: number) => number) | null} getProbability out of 255 */
export function buildArrowPolylines({ shapes }, moves, kind, mask, getProbability) {
  return moves.flatMap(([down, right], action) => {
    if (!(mask & (1 << action))) return [];
    const name = mask !== 1 << action ? "tied" : ({ dot: "dot", wrong: "crossed" }[kind] ?? "single");
    const [dx, dy] = [right, down].map((part) => part / Math.hypot(down, right));
    const shape = shapes[getProbability ? getProbability(action) >> 3 : name];
    return shape.map((points) => points.map(([x, y]) => [x * dx - y * dy, x * dy + y * dx]));
  });
}

/** Arrows of one color share a NaN-separated polyline, which draws much faster than one per arrow.
 * @param {Picture} picture @param {Palette} palette @param {number} cellSize @param {ArrowGeometry} geometry */
export function buildArrows(picture, palette, cellSize, geometry) {
  const { columns, moves, cells } = picture;
  const shades = decodeBytes(cells.shades);
  const chances = cells.chances ? decodeBytes(cells.chances) : null;
  const [yOffset, radius] = hasRoomForLabels(picture, cellSize) ? [0.1, 0.21] : [0, 0.29];
  /** @type {Map<string, {xs: number[], ys: number[], color: string, width: number}>} */
  const lines = new Map();

  for (const [kind, masks] of cellSize < MIN_SIZES.arrow ? [] : Object.entries(cells.arrows)) {
    const [percent, colorName] = geometry.styles[kind];
    const scaledWidth = ((chances ? 0.65 : 1) * cellSize * percent) / 100;
    const width = scaledWidth < MAX_HAIRLINE_WIDTH ? 1 : scaledWidth;
    /** @type {number[][][][]} by mask; probabilities differ from cell to cell, so their arrows are not reused */
    const polylines = [];
    decodeBytes(masks).forEach((mask, index) => {
      if (!mask) return;
      const color = palette.colors[colorName] ?? palette.textColors[shades[index]];
      const line = lines.get(kind + color) ?? { xs: [], ys: [], color, width };
      lines.set(kind + color, line);
      const [left, top] = [(index % columns) + 0.5, Math.floor(index / columns) + 0.5 - yOffset];
      if (chances || !polylines[mask]) polylines[mask] = buildArrowPolylines(geometry, moves, kind, mask, chances && ((action) => chances[index * moves.length + action]));
      for (const points of polylines[mask]) {
        for (const point of points) {
          line.xs.push(left + radius * point[0]);
          line.ys.push(-top - radius * point[1]);
        }
        line.xs.push(NaN);
        line.ys.push(NaN);
      }
    });
  }
  return toColumns([...lines.values()], ["xs", "ys", "color", "width"]);
}

/** @param {Picture} picture @param {Palette} palette @param {number} cellSize */
export function buildLabels(picture, palette, cellSize) {
  const { columns, moves, cells } = picture;
  const shades = decodeBytes(cells.shades);
  const whole = decodeBytes(cells.whole);
  const labels = hasRoomForLabels(picture, cellSize) ? cells.labels.split("|") : [];
  const size = cells.parts > 1 ? Math.max(9, cellSize * (cells.parts === 4 ? 0.145 : 0.105)) : Math.max(11, cellSize * 0.21);
  const labelOffset = Object.keys(cells.arrows).length ? 0.31 : 0;

  const positioned = labels.flatMap((text, part) => {
    if (!text) return [];
    const index = Math.floor(part / cells.parts);
    const [down, right] = cells.parts > 1 && !whole[index] ? moves[part % cells.parts] : [0, 0];
    const x = (index % columns) + 0.5 + right * (down ? 0.31 : 0.27);
    const y = -Math.floor(index / columns) - 0.5 - down * (right ? 0.3 : 0.35) - labelOffset;
    const fontScale = cells.parts > 1 && text.length > 4 ? 0.85 : 1;
    return [{ x, y, text, color: text === "0" ? palette.colors.muted : palette.textColors[shades[part]], size: `${(size * fontScale).toFixed(1)}px` }];
  });
  return toColumns(positioned, ["x", "y", "text", "color", "size"]);
}

/** @param {Record<string, unknown>[]} rows @param {string[]} names */
function toColumns(rows, names) {
  return Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}
