// The entry point of an exported directory. It is a classic script, which loads where a module does not: from
// file://, and with a wrong MIME type.
{
  /** Each module's file name, by its path in static/. @type {Record<string, string>} */
  const moduleFiles = JSON.parse(document.currentScript?.dataset.modules ?? "");
  /** @type {Map<string, Promise<string>>} */
  const blobUrls = new Map();

  /** Whether the Content-Security-Policy permits inline styles and WebAssembly. */
  const checkPolicy = () => {
    try {
      new WebAssembly.Module(new TextEncoder().encode("\0asm\x01\0\0\0")); // the empty module
    } catch {
      return false;
    }
    return Boolean(document.querySelector("style")?.sheet);
  };

  /** Copy a module and its imports to blobs that have the JavaScript MIME type. @param {string} file */
  const createBlobUrl = async (file) => {
    const response = await fetch(file);
    if (!response.ok) throw new Error(`${file} is missing (${response.status}).`);
    // The odd-numbered parts are the imported file names.
    const parts = (await response.text()).split(/(?<=(?:from|import) ")\.\/(.+?)(?=")/);
    const linked = await Promise.all(parts.map((part, index) => (index % 2 ? getBlobUrl(part) : part)));
    return URL.createObjectURL(new Blob(linked, { type: "text/javascript" }));
  };

  /** @param {string} file @returns {Promise<string>} */
  const getBlobUrl = (file) => {
    const url = blobUrls.get(file) ?? createBlobUrl(file);
    blobUrls.set(file, url);
    return url;
  };

  const startWidget = async () => {
    await new Promise((resolve) => document.addEventListener("readystatechange", resolve));
    if (location.protocol === "file:") return document.getElementById("from-disk")?.removeAttribute("hidden");
    for (const href of Object.values(moduleFiles)) {
      document.head.append(Object.assign(document.createElement("link"), { rel: "modulepreload", href }));
    }
    const hasValidMimeType = await import(`./${moduleFiles["export/data.js"]}`).catch(() => false);
    /** @param {string} name */
    const importModule = async (name) => import(hasValidMimeType ? `./${moduleFiles[name]}` : await getBlobUrl(moduleFiles[name]));
    await importModule("export/folder.js");
  };

  if (checkPolicy()) {
    document.documentElement.dataset.permitted = "";
    startWidget().catch((error) => Reflect.get(window, "showStartError")(error));
  }
}
