// Runs prepared widgets in Node.js. Reads {formats, cases, numbers} from standard input, and writes the results.

import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";

const STATIC = new URL("../../../static/", import.meta.url);
registerHooks({
  resolve: (name, context, resolve) =>
    name.startsWith("gridq/") ? { url: new URL(name.slice(6), STATIC).href, format: "module", shortCircuit: true } : resolve(name, context),
});
globalThis.location = { href: "" };
const { formatNumber, StandaloneRun } = await import("gridq/export/standalone.js");

async function runCase({ prepared, settings, actions }, formats) {
  const run = await StandaloneRun.load(prepared, formats, { ...prepared.scene.settings, ...settings });
  run.renderFrame();
  const frames = actions.map(([name, value]) => {
    if (name === "tick") run.advanceTo(run.steps + run.takeDueSteps(value, "auto"), Infinity);
    else if (name === "advance") run.advanceTo(run.steps + value, Infinity);
    else run.changeSetting(name, value);
    return run.renderFrame();
  });
  const table = Buffer.from(run.machine.getArray("agent.q").slice().buffer).toString("hex");
  return { frames, table, scene: run.buildScene() };
}

const { formats, cases = [], numbers = [] } = JSON.parse(readFileSync(0, "utf8"));
const runs = await Promise.all(cases.map((each) => runCase(each, formats)));
console.log(JSON.stringify({ runs, numbers: numbers.map(([value, specification]) => formatNumber(value, specification)) }));
