// The document of an exported directory or a live file: one widget, whose parameters are in the address.

import { data } from "gridq/export/data.js";
import { parseQuery } from "gridq/export/parameters.js";
import { Widget } from "gridq/export/widget.js";
import { serveParent } from "gridq/live/remote.js";

// An export with a lesson opens in it, unless the link asks for something else.
if (data.lesson && Object.keys(parseQuery(location.search).parameters).every((name) => name === "theme")) {
  history.replaceState(null, "", `?${new URLSearchParams([["lesson", data.lesson], ...new URLSearchParams(location.search)])}`);
}

const stage = /** @type {HTMLElement} */ (document.getElementById("stage"));
const widget = new Widget(stage, parseQuery(`${data.link}&${location.search.slice(1)}`), true);
widget.ready.then(() => serveParent(widget.remote), () => {});
await widget.opened;
