// Starts Python in a worker, once for all the widgets of a page and of its iframes.

import { data, directoryUrl, download } from "gridq/export/data.js";

/** @typedef {Worker | MessagePort} Port */

/** @type {Promise<Port> | undefined} */
let workerPort;

/** Resolves to the worker's port, once it listens. @param {Worker | SharedWorker} worker @returns {Promise<Port>} */
function waitForPort(worker) {
  const port = "port" in worker ? worker.port : worker;
  return new Promise((resolve, reject) => {
    port.onmessage = () => resolve(port);
    worker.onerror = () => reject(new Error("The browser would not start a worker."));
  });
}

async function startWorker() {
  /** @type {WorkerOptions} */
  const options = { type: "module", name: `${data.archive} ${document.referrer}` };
  try {
    const WorkerClass = parent !== window && "SharedWorker" in window ? SharedWorker : Worker;
    return await waitForPort(new WorkerClass(new URL(data.worker, directoryUrl), options));
  } catch {
    // A browser refuses a script that is cross-origin or text/plain, and may refuse to let a third party's frames share.
    const script = new Blob([await (await download(data.worker)).text()], { type: "text/javascript" });
    return waitForPort(new Worker(URL.createObjectURL(script), options));
  }
}

/** Resolves to a new port for one widget, once Python has started. @returns {Promise<MessagePort>} */
export async function connectPython() {
  const { port1: port, port2: remotePort } = new MessageChannel();
  workerPort ??= startWorker();
  (await workerPort).postMessage({ connect: true }, [remotePort]);
  port.postMessage({ files: { folder: new URL(".", directoryUrl).href, archive: data.archive } });
  addEventListener("pagehide", ({ persisted }) => persisted || port.postMessage({ closed: true }));
  return new Promise((resolve, reject) => {
    port.onmessage = ({ data: { started, failed } }) => (started ? resolve(port) : failed !== undefined && reject(new Error(failed)));
  });
}
