// The data that an export's Python wrote for its scripts. The export replaces `null` with it.

/** @type {any} */
export const data = null;

/** The address of the export's files. A module that was copied to a blob has none of its own. */
export const directoryUrl = import.meta.url.startsWith("http") ? new URL(".", import.meta.url).href : location.href;

/** @param {string} name */
export async function download(name) {
  const response = await fetch(new URL(name, directoryUrl));
  if (!response.ok) throw new Error(`${name} is missing (${response.status}).`);
  return response;
}

/** @param {string} base64 */
export function decodeBase64(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** Reads gzipped JSON, which is inline in a single file. @param {string} name */
export async function loadJson(name) {
  const response = data.inline ? new Response(decodeBase64(data.inline[name])) : await download(name);
  return new Response(response.body?.pipeThrough(new DecompressionStream("gzip"))).json();
}
