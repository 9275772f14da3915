// Persists this tab's scene in sessionStorage, and custom worlds, preferences and lesson answers in localStorage.

const [WORLDS_KEY, PREFERENCES_KEY, RECORD_KEY] = ["gridq worlds", "gridq preferences", "gridq record"];
const readPreferences = () => JSON.parse(localStorage.getItem(PREFERENCES_KEY) ?? "{}");

/** Stores the persistent outputs of each frame, and returns the values stored earlier. @param {import("gridq/live/screen.js").Screen} screen */
export function connectStorage(screen) {
  // A tab's iframes share its storage, so the key includes the iframe's index. Each export has a new edition.
  const frameIndex = Array.from({ length: parent.length }, (_, index) => parent[index]).indexOf(window);
  const edition = document.documentElement.dataset.edition ?? "";
  const key = `gridq ${frameIndex} ${location.pathname}${location.search}${edition}`;

  /** @param {Record<string, any>} frame */
  function storeFrame(frame) {
    for (const { add, remove } of frame.own_worlds ?? []) {
      const others = JSON.parse(localStorage.getItem(WORLDS_KEY) ?? "[]").filter((/** @type {string} */ text) => text !== add && text !== remove);
      localStorage.setItem(WORLDS_KEY, JSON.stringify(add ? [add, ...others] : others));
    }
    if (frame.preferences) localStorage.setItem(PREFERENCES_KEY, JSON.stringify(Object.assign(readPreferences(), ...frame.preferences)));
    // An entry that another tab stored earlier is kept. Null clears the record.
    for (const entry of frame.record ?? []) {
      const stored = JSON.parse(localStorage.getItem(RECORD_KEY) ?? "{}");
      localStorage.setItem(RECORD_KEY, JSON.stringify(entry ? { ...stored, ...entry, ...stored } : {}));
    }
    if ("kept" in frame) sessionStorage.setItem(key, frame.kept);
    if ("kept_step" in frame) sessionStorage.setItem(`${key} step`, frame.kept_step);
    if ("kept_place" in frame) sessionStorage.setItem(`${key} place`, JSON.stringify(frame.kept_place)); // classroom state
  }
  screen.listeners.push((frame) => {
    try {
      storeFrame(frame);
    } catch (error) {
      const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
      if (isFull && "kept" in frame) screen.sendEvent("storage_full", frame.kept.length);
    }
  });

  try {
    return {
      own_worlds: localStorage.getItem(WORLDS_KEY),
      record: localStorage.getItem(RECORD_KEY),
      preferences: readPreferences(),
      kept: isNewVisit() ? null : sessionStorage.getItem(key),
      kept_step: Number(sessionStorage.getItem(`${key} step`)),
      kept_place: isNewVisit() ? null : JSON.parse(sessionStorage.getItem(`${key} place`) ?? "null"),
    };
  } catch {
    return {}; // storage may be blocked, especially in a third-party iframe
  }
}

/** WebKit reports "navigate" for an iframe whose host was reloaded, so the host is checked too. False if it is cross-origin. */
function isNewVisit() {
  try {
    const [hostEntry] = /** @type {PerformanceNavigationTiming[]} */ ((top ?? window).performance.getEntriesByType("navigation"));
    const [frameEntry] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
    return hostEntry?.type === "navigate" && frameEntry?.type === "navigate";
  } catch {
    return false;
  }
}
