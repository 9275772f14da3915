// Checks the scripts against the browsers in ./browserslist. Their style is Biome's business, and their types are tsc's.

import compat from "eslint-plugin-compat";

/** What the plugin misses, and tsc's `lib` lets through. */
const TOO_NEW = [
  { object: "AbortSignal", property: "any" },
  { object: "URL", property: "canParse" },
  { object: "URL", property: "parse" },
  ...["checkVisibility", "moveBefore", "setHTMLUnsafe", "startViewTransition"].map((property) => ({ property })),
];

export default [
  {
    plugins: { compat },
    languageOptions: { ecmaVersion: 2022 },
    settings: { lintAllEsApis: true },
    rules: {
      "compat/compat": "error",
      "no-restricted-properties": ["error", ...TOO_NEW],
    },
  },
];
