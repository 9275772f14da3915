// One grid: fits it to its container, draws each frame on a Bokeh plot, animates the agent and sends pointer events.

import { buildArrowPolylines, buildArrows, buildHeatmap, buildLabels } from "gridq/drawing/glyphs.js";
import { readPalette } from "gridq/drawing/palette.js";
import { ValueTable } from "gridq/drawing/table.js";

const MAX_CELL_SIZE = 11; // em
const MIN_BOARD_SIZE = 28; // px, keeps a single-row world visible
const MIN_DETAIL_SIZE = 12; // px; below it, marks and lines would hide the colours
const MIN_RULER_SPACING = 1.5; // em, between adjacent row or column labels

/** @param {string} base64 @param {number} index */
function getByte(base64, index) {
  const start = 4 * Math.floor(index / 3);
  return atob(base64.slice(start, start + 4)).charCodeAt(index % 3);
}

export class Board {
  /**
   * @param {HTMLElement} box
   * @param {any} plot the parsed result of `serialize_plot`
   * @param {(pointer: {kind: string}) => void} sendPointer
   */
  constructor(box, plot, sendPointer) {
    /** @param {string} selector */
    const findPart = (selector) => /** @type {HTMLElement} */ (box.querySelector(selector));
    this.box = box;
    /** @type {import("gridq/drawing/glyphs.js").ArrowGeometry} */
    this.geometry = plot.arrows;
    this.grid = findPart(".grid");
    this.agent = findPart(".agent");
    this.agentArrows = findPart(".agent path");
    this.rulers = findPart(".rulers");
    /** @type {import("gridq/drawing/glyphs.js").Picture} */
    this.picture = /** @type {any} */ ({});
    this.table = new ValueTable(findPart(".value-table"), () => this.picture, sendPointer);
    this.cellSize = 0;
    /** @type {Animation | null} cached, since `getAnimations` forces a layout */
    this.animation = null;
    /** @type {import("gridq/drawing/palette.js").Palette | null} */
    this.palette = null;
    /** @type {any} the plot's Bokeh document, once it is built */
    this.document = null;

    Bokeh.embed.embed_item(plot, findPart(".plot")).then((/** @type {any} */ views) => {
      this.document = views.roots[0].model.document;
      this.fitToBox();
      matchMedia("print").addEventListener("change", async () => {
        this.palette = readPalette(this.box);
        this.draw();
        await Promise.all(views.roots[0].computed_renderer_views.map((/** @type {any} */ view) => view.set_data?.()));
        views.roots[0].paint();
      });
    });
    new ResizeObserver(() => this.fitToBox()).observe(box);
    // The container's color depends on the theme, so its transition signals a theme change.
    box.addEventListener("transitionrun", (event) => event.target === box && this.fitToBox());
    this.bindPointerEvents(sendPointer);
  }

  /** @param {import("gridq/drawing/glyphs.js").Picture} picture */
  show(picture) {
    const previous = this.picture;
    this.picture = picture;
    this.grid.toggleAttribute("data-parts", picture.cells.parts > 1);
    if (picture.rows !== previous.rows || picture.columns !== previous.columns) this.fitToBox();
    else if (JSON.stringify(picture.cells) !== JSON.stringify(previous.cells)) this.draw();
    if (JSON.stringify(picture.motion) !== JSON.stringify(previous.motion)) this.moveAgent();
    this.drawAgentArrows();
    this.table.renderRows();
  }

  fitToBox() {
    const { rows, columns } = this.picture;
    this.box.style.setProperty("--rows", String(rows));
    this.box.style.setProperty("--columns", String(columns));
    const { fontSize, fontFamily } = getComputedStyle(this.box);
    const em = parseFloat(fontSize);
    const cell = Math.min(this.box.clientWidth / columns, this.box.clientHeight / rows, MAX_CELL_SIZE * em);
    this.cellSize = cell < MIN_DETAIL_SIZE ? cell : Math.floor(cell);
    this.grid.style.width = `${Math.max(Math.round(this.cellSize * columns), MIN_BOARD_SIZE)}px`;
    this.grid.style.height = `${Math.max(Math.round(this.cellSize * rows), MIN_BOARD_SIZE)}px`;
    this.grid.dataset.fit = cell < MIN_DETAIL_SIZE ? "tiny" : cell < 48 ? "tight" : "roomy";
    this.palette = this.cellSize ? readPalette(this.box) : null; // a detached element has no computed colors
    if (this.document) this.document.get_model_by_name("labels").text_font = { value: fontFamily };
    this.drawRulers(em);
    this.draw();
  }

  /** Label the rows and columns, at the smallest interval that fits. @param {number} em */
  drawRulers(em) {
    const interval = [1, 2, 5, 10, 20, 50, 100, 200].find((cells) => cells * this.cellSize >= MIN_RULER_SPACING * em) ?? 500;
    const sides = Object.entries({ row: this.picture.rows, column: this.picture.columns });
    const labels = sides.flatMap(([side, count]) =>
      Array.from({ length: count / interval }, (_, index) => (index + 1) * interval).map(
        (number) => `<span class="${side}" style="--along: ${(100 * (number - 0.5)) / count}%">${number}</span>`,
      ),
    );
    this.rulers.innerHTML = labels.join("");
  }

  /** The agent covers its cell's arrows, so they are drawn again on top of it. */
  drawAgentArrows() {
    const { cells, columns, moves, motion } = this.picture;
    const [row, column] = motion.stops[motion.stops.length - 1];
    const cell = row * columns + column;
    const styles = Object.entries(cells.arrows).filter(([style]) => style !== "dot");
    const mask = styles.reduce((all, [, masks]) => all | getByte(masks, cell), 0);
    const { chances } = cells;
    const polylines = buildArrowPolylines(this.geometry, moves, "bold", mask, chances ? (action) => getByte(chances, cell * moves.length + action) : null);
    this.agentArrows.setAttribute("d", polylines.map((points) => `M${points.flat().map((part) => part * (chances ? 20 : 30))}`).join(""));
  }

  draw() {
    const { picture, palette, cellSize } = this;
    if (!this.document || !palette) return;
    /** @param {string} name */
    const getModel = (name) => this.document.get_model_by_name(name);
    getModel("across").end = picture.columns;
    getModel("down").start = -picture.rows;
    getModel("heatmap").data = buildHeatmap(picture, palette, cellSize);
    getModel("arrows").data = buildArrows(picture, palette, cellSize, this.geometry);
    getModel("numbers").data = buildLabels(picture, palette, cellSize);
  }

  /** The browser animates the agent between frames, at the display's refresh rate. */
  moveAgent() {
    const { stops, seconds } = this.picture.motion;
    const keyframes = stops.map(([row, column, offset]) => ({
      transform: `translate(${100 * column}%, ${100 * row}%)`,
      offset: offset / 1000,
    }));
    this.agent.style.transform = keyframes[keyframes.length - 1].transform;
    this.animation?.cancel();
    if (seconds && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
      this.animation = this.agent.animate(keyframes, 1000 * seconds);
    }
  }

  /** @param {(pointer: {kind: string}) => void} sendPointer */
  bindPointerEvents(sendPointer) {
    let lastPointer = "";
    /** @param {string} kind @param {PointerEvent | MouseEvent} event */
    const sendEvent = (kind, event) => {
      const { left, top, width, height } = this.grid.getBoundingClientRect();
      /** @param {number} fraction @param {number} count */
      const toIndex = (fraction, count) => Math.min(Math.max(Math.floor(fraction * count), 0), count - 1);
      const row = toIndex((event.clientY - top) / height, this.picture.rows);
      const column = toIndex((event.clientX - left) / width, this.picture.columns);
      const pointer = { kind, row, column, shift: event.shiftKey };
      if (JSON.stringify(pointer) !== lastPointer) sendPointer(pointer);
      lastPointer = JSON.stringify(pointer);
    };
    this.grid.onpointerdown = (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      // A focused input commits its value on blur, which must precede this event.
      /** @type {any} */ (this.grid.getRootNode()).activeElement?.blur();
      this.grid.setPointerCapture(event.pointerId);
      sendEvent("press", event);
    };
    this.grid.onselectstart = (event) => event.preventDefault(); // or WebKit selects text when a drag leaves the grid
    this.grid.onpointermove = (event) => event.isPrimary && sendEvent(event.buttons & 1 ? "drag" : "hover", event);
    this.grid.onpointerleave = (event) => sendEvent("leave", event);
    this.grid.onclick = (event) => sendEvent("tap", event);
  }
}
