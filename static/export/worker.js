// The Web Worker that runs Python for one widget, or for all widgets of a page. Each widget has its own port,
// connected to its own `WorkerPage` (app/gridq/export/worker.py).

/** @type {Promise<any> | undefined} the `gridq.export.worker` module, after the first request */
let python;

// Pyodide would wait for ever, or give no cause, if one of its files were missing or its .wasm had the wrong type.
const failure = new Promise((_, reject) => {
  const [nativeFetch, instantiate] = [fetch, WebAssembly.instantiateStreaming];
  /** @param {unknown} error @returns {never} */
  const fail = (error) => {
    reject(error);
    throw error;
  };
  self.fetch = async (url, options) => {
    const response = await nativeFetch(url, options).catch(fail);
    return response.ok ? response : fail(new Error(`${String(url).split("/").at(-1)} is missing (${response.status}).`));
  };
  WebAssembly.instantiateStreaming = async (source, imports) => {
    const [response, headers] = [await source, { "Content-Type": "application/wasm" }];
    const isTyped = response.headers.get("Content-Type") === headers["Content-Type"];
    return instantiate(isTyped ? response : new Response(response.body, { headers }), imports).catch(fail);
  };
});

/** This worker is itself a blob where the host does not serve .js as JavaScript. @param {URL} url */
async function importScript(url) {
  if (location.protocol !== "blob:") return import(url.href);
  const text = await (await fetch(url)).text();
  return import(URL.createObjectURL(new Blob([text], { type: "text/javascript" })));
}

/** @param {string} folder */
async function loadPython(folder) {
  const scripts = ["pyodide.js", "pyodide.asm.js"].map((name) => importScript(new URL(name, folder)));
  const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all(scripts);
  return loadPyodide({ indexURL: folder, createPyodideModule });
}

/** The archive that app/gridq/export/bundle.py makes. @param {URL} url @returns {Promise<[string, Uint8Array][]>} */
async function loadPackages(url) {
  const unzipped = (await fetch(url)).body?.pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(unzipped).arrayBuffer());
  let end = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const sizes = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  return Object.entries(sizes).map(([name, size]) => {
    end += size;
    return [name, bytes.subarray(end - size, end)];
  });
}

/** @param {{folder: string, archive: string}} files */
async function startPython({ folder, archive }) {
  const [pyodide, packages] = await Promise.all([loadPython(folder), loadPackages(new URL(archive, folder))]);
  const site = pyodide.pyimport("site").getsitepackages()[0];
  for (const [name, bytes] of packages) {
    const path = `${site}/${name}`;
    pyodide.FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    pyodide.FS.writeFile(path, bytes, { canOwn: true });
  }
  return pyodide.pyimport("gridq.export.worker");
}

/** @param {Pick<MessagePort, "onmessage" | "postMessage">} port */
function servePort(port) {
  /** @type {any} */
  let widget;

  /** @param {any} data */
  async function handleMessage(data) {
    python ??= Promise.race([startPython(data.files), failure]);
    const module = await python.catch((error) => {
      setTimeout(() => close()); // so that a reload starts a new worker
      throw error;
    });
    if (data.files) port.postMessage({ started: true });
    else if (data.opening) {
      widget = module.WorkerPage(JSON.stringify(data.opening), (/** @type {string} */ frame) => port.postMessage({ frame }));
      port.postMessage({ ready: true });
    } else if (data.message) widget.connection.receive_message(JSON.stringify(data.message));
    else if (data.handover) widget.resume_session(JSON.stringify(data.handover));
    else if (data.closed) {
      widget?.connection.suspend_task();
      widget?.destroy();
    }
  }

  /** @param {unknown} error */
  const reportFailure = (error) => port.postMessage({ failed: String(error).trim().split("\n").at(-1) });
  port.onmessage = ({ data, ports }) => (data.connect ? servePort(ports[0]) : handleMessage(data).catch(reportFailure));
  port.postMessage({ listening: true });
}

if ("onconnect" in self) self.onconnect = (/** @type {MessageEvent} */ event) => servePort(event.ports[0]);
else servePort(/** @type {any} */ (self));
