// Lays the page out at each width and in each font, and lists what overlaps, is cut off or is squashed.
(root, { widths, fonts, smallestCell }) => {
  const host = root.getRootNode().host;
  const all = (selector) => [...root.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const nameOf = (it) => (it.name || it.textContent).trim().slice(0, 30);

  /** The boxes that an element must stay within, from the inside out. */
  function limitsOf(element, known) {
    if (!known.has(element)) {
      const { display, overflowY, textOverflow, webkitLineClamp } = getComputedStyle(element);
      const isLimit = display !== "contents" && (overflowY !== "visible" || element.matches(".gridq, .card, button"));
      const own = isLimit && {
        edge: element.getBoundingClientRect(),
        scrolls: overflowY === "auto",
        isInCard: element.matches(".card *"),
        shortens: textOverflow === "ellipsis" || webkitLineClamp !== "none",
      };
      known.set(element, [own, ...(element === root ? [] : limitsOf(element.parentElement, known))].filter(Boolean));
    }
    return known.get(element);
  }

  /** Each line of text and each control, with its box. */
  function pieces() {
    const controls = all("button, input:not([type=file]), select:not(.choice *), textarea, .board");
    const found = controls.map((element) => ({ element, name: nameOf(element) || "grid", box: element.getBoundingClientRect() }));
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
      const element = text.parentElement;
      if (!text.data.trim() || element.closest("select, textarea, svg, .grid, .notices")) continue;
      const range = document.createRange();
      range.selectNode(text);
      for (const { x, y, width, height } of range.getClientRects()) {
        const box = new DOMRect(x, y + height / 5, width, height * 0.6); // a line's box is taller than its letters
        if (width > 1) found.push({ element, name: text.data.trim().slice(0, 30), box });
      }
    }
    return found.filter(({ element }) => !element.closest(".table-opener, [data-view=embed] header")); // for screen readers
  }

  function misfits() {
    const [faults, known] = [[], new Map()];
    const shown = pieces().filter(({ element, name, box }) => {
      for (const { edge, scrolls, isInCard, shortens } of limitsOf(element, known)) {
        const isBeside = box.left < edge.left - 1 || box.right > edge.right + 1;
        const isBeyond = box.top < edge.top - 1 || box.bottom > edge.bottom + 1;
        if (shortens && (isBeside || isBeyond)) return false;
        if (isBeside || (isBeyond && !scrolls)) faults.push(`“${name}” is cut off`);
        if (isBeyond && scrolls) return !isInCard; // there it would lie over what follows the card
      }
      return true;
    });
    shown.forEach((one, index) => {
      for (const other of shown.slice(0, index)) {
        const across = Math.min(one.box.right, other.box.right) - Math.max(one.box.left, other.box.left);
        const down = Math.min(one.box.bottom, other.box.bottom) - Math.max(one.box.top, other.box.top);
        if (across <= 1 || down <= 1) continue;
        const isLabel = other.element.matches("button") && other.element.contains(one.element);
        if (!isLabel) faults.push(`“${one.name}” overlaps “${other.name}”`);
      }
    });
    if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
    for (const box of all("input.box")) if (box.scrollWidth > box.clientWidth + 1) faults.push(`${box.name} is cut off`);
    for (const slider of all("[type=range]")) if (slider.clientWidth < 40) faults.push(`${slider.name} is squashed`);
    for (const board of all(".board")) {
      const [rows, columns] = ["--rows", "--columns"].map((name) => board.style.getPropertyValue(name));
      if (Math.min(board.clientWidth / columns, board.clientHeight / rows) < smallestCell) faults.push("the grid is squashed");
    }
    return faults;
  }

  const [cases, grids] = [{}, all(".grid")];
  for (const grid of grids) grid.hidden = true; // it fits itself to its board only at the next frame
  for (const font of fonts) {
    for (const width of widths) {
      root.style.cssText = font;
      host.style.setProperty("width", `${width}px`, "important");
      for (const fault of misfits()) (cases[fault] ??= new Set()).add(width);
    }
  }
  for (const grid of grids) grid.hidden = false;
  root.style.cssText = "";
  host.style.removeProperty("width");
  return Object.entries(cases).map(([fault, at]) => `${fault} at ${[...at].join(", ")} px`);
};
