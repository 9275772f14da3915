// Checks the style sheets against the browsers in ./browserslist.

/** A browser that lacks one of these ignores it, and the page only looks a little plainer. */
const OPTIONAL = [
  ...["field-sizing", "resize", "text-wrap", "-webkit-tap-highlight-color"].map((name) => `properties.${name}`),
  ...["-webkit-progress-bar", "-webkit-progress-value", "-moz-progress-bar"].map((name) => `selectors.${name}`),
  ...["-webkit-slider-thumb", "-moz-range-thumb"].map((name) => `selectors.${name}`),
  "selectors.popover-open", // only inside :is(), which forgives it
];

export default {
  plugins: ["stylelint-browser-compat"],
  rules: {
    "plugin/browser-compat": [true, { allow: { features: OPTIONAL, partialImplementation: true } }],
    // The plugin does not look for these: nesting needs iOS 16.5, and the functions are newer than one browser or more.
    "max-nesting-depth": [0, { ignoreAtRules: ["container", "media", "supports"] }],
    "selector-disallowed-list": ["/&/"],
    "function-disallowed-list": ["light-dark", "contrast-color", "round", "mod", "if", "sibling-index"],
  },
};
