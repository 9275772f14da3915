// Reads a link's parameters without Python, by the specifications in app/gridq/export/prepare.py, and finds the
// prepared widget that fits them.

import { data } from "gridq/export/data.js";

/** @typedef {Record<string, any>} Parameters */

export const { specs } = data.parameters;
const STANDALONE_PARTS = ["buttons", "status", "sliders", "speed", "legend", "about"];
const STANDALONE_DISPLAY = ["view", "parts", "theme", "speed", "more", "narrate", "play", "step"];

/** @param {string} name */
export const normalizeName = (name) => name.trim().toLowerCase().replaceAll("-", "_");

/** Returns `rawValue` as the type of the parameter `name`, or throws the cause. Python checks free text.
 * @param {string} name @param {unknown} rawValue */
export function parseParameter(name, rawValue) {
  if (!Object.hasOwn(specs, name)) throw new Error(`There is no parameter '${name}'.`);
  const { low, high, isInteger, choices, default: defaultValue } = specs[name];
  const token = String(rawValue).trim().toLowerCase();
  /** @param {string} expected @returns {never} */
  const refuse = (expected) => {
    throw new Error(`${name} must be ${expected}; got '${String(rawValue).slice(0, 40)}'.`);
  };
  /** @param {unknown[]} options @param {string} text */
  const choose = (options, text) => options.find((option) => String(option) === text) ?? refuse(`one of ${options.join(", ")}`);

  if (low !== undefined) {
    const isDecimal = /^[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/.test(token) && !/^\D?[1-9]\d{0,2},\d{3}$/.test(token);
    const value = Number(token.replace("−", "-").replace(",", ".")) + 0; // converts −0 to 0
    const isValid = isDecimal && value >= low && value <= high && (!isInteger || Number.isInteger(value));
    return isValid ? value : refuse(`a ${isInteger ? "whole " : ""}number from ${low.toLocaleString("en")} to ${high.toLocaleString("en")}`);
  }
  if (typeof defaultValue === "boolean") return data.parameters.booleans[1].includes(choose(data.parameters.booleans.flat(), token));
  if (name === "parts") return (token.match(/[^, ]+/g) ?? []).map((part) => choose(choices, part)).filter((part) => part !== "grid" && part !== "none");
  return choices ? choose(choices, token) : String(rawValue);
}

/** Parses name–value pairs, leaving out invalid ones and reporting them in `errors`. @param {Iterable<[string, unknown]>} pairs */
export function parseParameters(pairs) {
  /** @type {{parameters: Parameters, errors: string[]}} */
  const result = { parameters: {}, errors: [] };
  for (const [rawName, rawValue] of pairs) {
    const name = normalizeName(rawName);
    if (data.parameters.ignored.some((/** @type {string} */ prefix) => name.startsWith(prefix))) continue;
    try {
      result.parameters[name] = parseParameter(name, rawValue);
    } catch (error) {
      result.errors.push(/** @type {Error} */ (error).message);
    }
  }
  return result;
}

/** As in Python, a parameter without a value is ignored. @param {string} query */
export const parseQuery = (query) => parseParameters([...new URLSearchParams(query)].filter(([, value]) => value));

/** @param {Parameters} parameters */
export const formatQuery = (parameters) => String(new URLSearchParams(Object.entries(parameters).map(([name, value]) => [name, String(value) || "none"])));

/** @param {Parameters} parameters @param {string} name */
export const getParameter = (parameters, name) => parameters[name] ?? specs[name].default;

/** Returns whether `parameters` ask for something that only Python can show. @param {Parameters} parameters */
export function needsPython(parameters) {
  const hasPythonPart = getParameter(parameters, "parts").some((/** @type {string} */ part) => !STANDALONE_PARTS.includes(part) && !specs[part]?.isLive);
  const hasPythonDisplay = Object.keys(parameters).some(
    (name) => specs[name].isDisplay && !STANDALONE_DISPLAY.includes(name) && parameters[name] !== specs[name].default,
  );
  return getParameter(parameters, "view") === "page" || hasPythonPart || hasPythonDisplay;
}

/** Returns the entry of `data.widgets` for the same run up to its live settings, with the most of those equal.
 * @param {Parameters} parameters @returns {{query: string, file: string, defaults: Parameters} | undefined} */
export function findWidget(parameters) {
  /** @param {Parameters} values */
  const getKey = (values) => {
    const hasOwnDefaults = "v" in values || "scene" in values;
    const names = Object.keys(values).filter((name) => !specs[name].isDisplay && !specs[name].isLive && (hasOwnDefaults || values[name] !== specs[name].default));
    return JSON.stringify(names.sort().map((name) => [name, values[name]]));
  };
  /** @param {any} widget */
  const countDifferences = ({ query, defaults }) => {
    const [prepared, requested] = [parseQuery(query).parameters, parameters].map((values) => ({ ...defaults, ...values }));
    // The stored solution depends on γ, and for some algorithms on ε.
    return 2 * Number(prepared.gamma !== requested.gamma) + Number(prepared.epsilon !== requested.epsilon);
  };
  if (getParameter(parameters, "tab") !== "learn") return undefined;
  const matches = data.widgets.filter((/** @type {any} */ { query }) => getKey(parseQuery(query).parameters) === getKey(parameters));
  return matches.sort((/** @type {any} */ first, /** @type {any} */ second) => countDifferences(first) - countDifferences(second))[0];
}
