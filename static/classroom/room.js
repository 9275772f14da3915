// Classroom client: acknowledges broadcast frames, and stores the state that a server restart would lose.

const ACK_INTERVAL = 16; // broadcast frames per acknowledgement
const PING_INTERVAL_MS = 20_000; // ping the server after this long without a frame

/** The teacher's key and polls belong to one tab, and a vote to the whole browser.
 * @type {Record<string, "sessionStorage" | "localStorage">} */
const STORAGE_BY_OUTPUT = { kept_room: "sessionStorage", kept_polls: "sessionStorage", kept_vote: "localStorage" };

/** Returns the classroom fields of the handshake. @param {import("gridq/live/screen.js").Screen} screen */
export function joinRoom(screen) {
  let [seen, latest, isIdle] = [0, 0, false];
  screen.listeners.push((frame) => {
    isIdle = false;
    latest = frame.shared ?? latest;
    if (latest - seen >= ACK_INTERVAL) {
      seen = latest;
      requestAnimationFrame(() => screen.send({ seen: latest })); // not while the tab is hidden
    }
    try {
      for (const [name, storage] of Object.entries(STORAGE_BY_OUTPUT)) if (name in frame) window[storage].setItem(`gridq ${name}`, frame[name]);
    } catch {
      // Storage is full or blocked; the backup is optional.
    }
  });

  // A sleeping phone's socket can die unnoticed. An unanswered message makes connection.js reload the page.
  const ping = () => screen.values.room && !document.hidden && screen.sendEvent("room_ping");
  document.addEventListener("visibilitychange", ping);
  setInterval(() => {
    if (isIdle) ping();
    isIdle = true;
  }, PING_INTERVAL_MS);

  // An input sends its value on blur, which tapping a button does not trigger on iOS.
  screen.root.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.matches("[data-send]")) target.parentElement?.querySelector("input")?.blur();
  });
  screen.root.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLElement && target.matches(".ballot input")) target.blur(); // closes the on-screen keyboard
  });

  const teacher = document.documentElement.dataset.teacher; // see key.html
  delete document.documentElement.dataset.teacher;
  try {
    /** @param {string} name */
    const read = (name) => window[STORAGE_BY_OUTPUT[name]].getItem(`gridq ${name}`);
    return { teacher, voter: getVoterId(), kept_vote: read("kept_vote"), kept_room: [read("kept_room"), read("kept_polls")] };
  } catch {
    return { teacher };
  }
}

/** Returns this browser's random id, which limits it to one vote. */
function getVoterId() {
  const name = localStorage.getItem("gridq voter") ?? crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  localStorage.setItem("gridq voter", name);
  return name;
}
