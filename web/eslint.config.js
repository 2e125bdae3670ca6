import js from "@eslint/js";
import globals from "globals";

// Text reaches the page as text, or as markup that the server has escaped.
const markupSinks = ["innerHTML", "insertAdjacentHTML"].map((property) => ({ property }));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { curly: "error", eqeqeq: "error", "prefer-const": "error", "no-restricted-properties": ["error", ...markupSinks] },
  },
];
