// Detects a lost connection, shows a notice, and reloads when the server responds. storage.js restores the run.

const TIMEOUT_SECONDS = 8; // for an expected frame; a network can drop a socket without closing it

/** @param {import("gridq/live/screen.js").Screen} screen @param {any} bokehDocument */
export function watchConnection(screen, bokehDocument) {
  const notice = /** @type {HTMLElement} */ (screen.root.querySelector(".offline"));
  // Requesting a script probes the server without creating a session.
  const script = /** @type {HTMLScriptElement} */ (document.querySelector("script[src*='bokeh.min.js']"));
  let [idleSeconds, closed, isProbing] = [0, false, false];

  screen.listeners.push(() => (idleSeconds = 0));
  bokehDocument.on_event("connection_lost", () => (closed = true));

  // A page restored from the back/forward cache has a closed socket.
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  setInterval(async () => {
    const expectsFrame = screen.eventCount > (screen.values.heard ?? 0) || screen.values.playing;
    idleSeconds = expectsFrame && screen.isVisible && !document.hidden ? idleSeconds + 1 : 0;
    notice.hidden = !closed && idleSeconds < TIMEOUT_SECONDS;
    if (notice.hidden || isProbing || document.hidden) return;

    isProbing = true;
    await new Promise((resolve) => setTimeout(resolve, 2000 * Math.random())); // jitter, to spread a class's reloads
    const options = /** @type {const} */ ({ method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(5000) });
    const response = await fetch(script.src, options).catch(() => undefined);
    if (response?.ok && !notice.hidden) location.reload();
    else isProbing = false;
  }, 1000);
}
