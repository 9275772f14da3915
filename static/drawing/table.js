// A grid as a table, for screen readers and the keyboard. It is made from the `Picture` that the grid draws, so it
// reveals nothing more, and only while it is open.

/**
 * @typedef {import("gridq/drawing/glyphs.js").Picture} Picture
 * @typedef {{caption: string, actions: string[], terrain: string[]}} TableText the result of `serialize_table_text`
 */

const KEY_OFFSETS = new Map(Object.entries({ ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowDown: [1, 0], ArrowLeft: [0, -1] }));

/** Returns the text of each cell that has `terrain`: its values, arrows and terrain.
 * @param {Picture} picture @param {TableText} text */
export function describeCells({ cells }, { actions, terrain }) {
  const [labels, whole, chances] = [cells.labels.split("|"), atob(cells.whole), atob(cells.chances ?? "")];
  const arrows = Object.entries(cells.arrows).map(([kind, masks]) => ({ kind, masks: atob(masks) }));
  return terrain.map((description, cell) => {
    const isDivided = cells.parts > 1 && !whole.charCodeAt(cell);
    const values = labels.slice(cell * cells.parts, (cell + 1) * cells.parts).map((label, part) => (label && isDivided ? `${actions[part]} ${label}` : label));
    const moves = actions.flatMap((name, action) => {
      const kind = arrows.find(({ masks }) => (masks.charCodeAt(cell) >> action) & 1)?.kind;
      if (kind && chances) return `${name} ${Math.round(chances.charCodeAt(cell * actions.length + action) / 2.55)}%`;
      return kind ? ({ dot: "all moves tie", wrong: `${name} (wrong)` }[kind] ?? name) : [];
    });
    return [[...values, moves.join(" or ")].filter(Boolean).join(", "), description].filter(Boolean).join(". ") || "No value";
  });
}

export class ValueTable {
  /** @param {HTMLElement} dialog @param {() => Picture} getPicture @param {(pointer: any) => void} sendPointer */
  constructor(dialog, getPicture, sendPointer) {
    this.dialog = dialog;
    this.getPicture = getPicture;
    this.table = /** @type {HTMLTableElement} */ (dialog.querySelector("table"));
    this.isOpen = false;
    new MutationObserver(() => this.renderRows()).observe(dialog, { attributeFilter: ["data-text"] });
    dialog.addEventListener("toggle", ({ newState }) => {
      this.isOpen = newState === "open";
      this.table.replaceChildren();
      this.renderRows();
      this.table.querySelector("button")?.focus();
    });
    // A cell's button acts as a tap on that cell of the grid. Only one of them is a tab stop.
    this.table.addEventListener("focusin", ({ target }) => {
      for (const button of this.table.querySelectorAll("button")) button.tabIndex = button === target ? 0 : -1;
    });
    this.table.onclick = ({ target, shiftKey: shift }) => {
      for (const kind of target instanceof HTMLButtonElement ? ["press", "tap"] : []) sendPointer({ kind, shift, ...getPosition(target) });
    };
    dialog.onkeydown = (event) => {
      event.stopPropagation(); // the page's shortcuts would take the arrows and Escape
      const offset = KEY_OFFSETS.get(event.key);
      if (event.key === "Escape") dialog.hidePopover();
      if (!offset) return;
      event.preventDefault();
      const { row, column } = getPosition(event.target);
      this.table.querySelector(`[data-row="${row + offset[0]}"][data-column="${column + offset[1]}"]`)?.querySelector("button")?.focus();
    };
  }

  /** Rewrites only the cells that changed, so that a screen reader keeps its position. */
  renderRows() {
    if (!this.isOpen) return;
    const [{ table }, picture, text] = [this, this.getPicture(), JSON.parse(this.dialog.dataset.text ?? "")];
    const [descriptions, { columns }] = [describeCells(picture, text), picture];
    if (table.querySelectorAll("button").length !== descriptions.length || table.rows[0]?.cells.length !== columns + 1) {
      /** @param {number} count @param {(index: number) => string} render */
      const repeatHtml = (count, render) => Array.from({ length: count }, (_, index) => render(index)).join("");
      /** @param {number} row */
      const renderCells = (row) => repeatHtml(columns, (column) => `<td data-row="${row}" data-column="${column}"><button tabindex="-1"></button>`);
      table.innerHTML = `<tr><td>${repeatHtml(columns, (column) => `<th scope="col">Column ${column + 1}`)}`;
      table.tBodies[0].innerHTML += repeatHtml(descriptions.length / columns, (row) => `<tr><th scope="row">Row ${row + 1}${renderCells(row)}`);
    }
    table.createCaption().textContent = text.caption;
    const [row, column] = picture.motion.stops[picture.motion.stops.length - 1];
    if (!this.dialog.parentElement?.querySelector(".no-agent, .agent-elsewhere") && descriptions.length) descriptions[row * columns + column] += " (agent)";
    for (const [index, button] of table.querySelectorAll("button").entries()) {
      if (button.textContent !== descriptions[index]) button.textContent = descriptions[index];
    }
  }
}

/** Returns the grid position of the table cell around `element`, or NaNs. @param {any} element */
function getPosition(element) {
  const { row, column } = element.closest("td")?.dataset ?? {};
  return { row: Number(row), column: Number(column) };
}
