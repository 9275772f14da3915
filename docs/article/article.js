// Shows each section's scene as the reader reaches it, and keeps the chart in the text current.

const ROUTE = [[3, 0], [3, 1], [3, 2], [2, 2], [2, 3], [2, 4], [1, 4], [0, 4], [0, 5]]; // [row, column], from the start
const READING_LINE = 0.55; // as a fraction of the height in which text is visible

const widget = document.querySelector("gridq-widget");
const sections = [...document.querySelectorAll(".explorable section")];
const chart = document.querySelector(".slope > div");
const bars = ROUTE.map(() => chart.appendChild(document.createElement("span")));
let [currentSection, scrolledSection] = [null, null];

function showScene(section) {
  if (section === currentSection) return;
  currentSection?.removeAttribute("aria-current");
  section.setAttribute("aria-current", "step");
  currentSection = section;
  const parameters = Object.fromEntries(new URLSearchParams(section.querySelector(".scene").dataset.gridqSet));
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) parameters.play = "0";
  widget.setParameters(parameters);
}

function handleScroll() {
  const stage = widget.getBoundingClientRect();
  const top = stage.left < sections[0].getBoundingClientRect().right ? Math.max(stage.bottom, 0) : 0;
  const line = Math.min(top + READING_LINE * (innerHeight - top), innerHeight);
  const section = sections.findLast((each) => each.querySelector("h1, h2").getBoundingClientRect().top < line) ?? sections[0];
  if (section !== scrolledSection) showScene(section);
  scrolledSection = section;
}

function showState(state) {
  if (!currentSection.contains(chart)) return;
  const values = ROUTE.map(([row, column]) => state.values[row][column] ?? 0);
  currentSection.querySelector("output").textContent = values[0].toFixed(2);
  drawChart(values, state.settings.gamma);
}

function drawChart(values, gamma) {
  for (const [index, bar] of bars.entries()) {
    const target = gamma ** (bars.length - 1 - index);
    bar.style.cssText = `--value: ${Math.max(values[index] ?? target, 0)}; --target: ${target}`;
    bar.dataset.label = target.toFixed(2);
  }
}

drawChart([], 0.9);
await customElements.whenDefined("gridq-widget");
await widget.ready;
handleScroll();
addEventListener("scroll", handleScroll, { passive: true });
widget.addEventListener("gridq-change", ({ detail }) => showState(detail));
// A button in the text acts on the scene of its own section. This listener runs before the widget's.
for (const section of sections) section.addEventListener("click", ({ target }) => target.closest("button") && showScene(section));
