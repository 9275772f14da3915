// The entry point that Panel loads: mounts the page's HTML and connects it to the server.

import { watchConnection } from "gridq/server/connection.js";
import { sendHandshake } from "gridq/live/host.js";
import { Remote, serveParent } from "gridq/live/remote.js";
import { Screen } from "gridq/live/screen.js";
import { joinRoom } from "gridq/classroom/room.js";

/** @param {{model: any, el: HTMLElement}} component */
export function render({ model, el }) {
  el.innerHTML = model.html;
  const root = /** @type {HTMLElement} */ (el.firstElementChild);
  if (model.host_theme) root.dataset.hostTheme = model.host_theme;
  const screen = new Screen(root, JSON.parse(model.plot), (message) => model.send_msg(JSON.stringify(message)));
  screen.applyFrame(JSON.parse(model.opening));
  model.on("msg:custom", (/** @type {string} */ frame) => screen.receiveFrame(JSON.parse(frame)));
  model.on("remove", () => screen.close());
  if (!root.hasAttribute("data-whole-page")) return sendHandshake(screen);
  document.getElementById("starting")?.remove();
  watchConnection(screen, model.document);
  sendHandshake(screen, joinRoom(screen));
  serveParent(new Remote(screen));
}
