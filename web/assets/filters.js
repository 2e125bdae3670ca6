// A list's search and filters. The URL holds them, so that Back undoes each and a link keeps them.

import { refresh } from "./live.js";

const TYPING_PAUSE_MS = 200;

/** @param {HTMLFormElement} form */
function startForm(form) {
  /** @type {number | undefined} */
  let timer;
  /** Whether the latest entry of the history holds a search that is still being typed. */
  let isTyping = false;

  /** @param {boolean} byTyping */
  const apply = (byTyping) => {
    clearTimeout(timer);
    const chosen = [...new FormData(form)].filter(([, value]) => value !== "");
    const query = new URLSearchParams(chosen.map(([name, value]) => [name, String(value)]));
    const search = query.size > 0 ? `?${query}` : "";
    if (search !== location.search) {
      // A search is one step back, however many pauses it was typed with.
      history[byTyping && isTyping ? "replaceState" : "pushState"](null, "", location.pathname + search);
      isTyping = byTyping;
      void refresh();
    }
    isTyping &&= byTyping;
  };

  const followUrl = () => {
    clearTimeout(timer);
    isTyping = false;
    const query = new URLSearchParams(location.search);
    for (const control of form.elements) {
      if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement) {
        control.value = query.get(control.name) ?? "";
      }
    }
  };

  form.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLInputElement) {
      clearTimeout(timer);
      timer = setTimeout(apply, TYPING_PAUSE_MS, true);
    }
  });
  // A choice, or leaving the search, or Enter in it.
  form.addEventListener("change", ({ target }) => {
    apply(target instanceof HTMLInputElement);
    isTyping = false;
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", () => {
    followUrl();
    void refresh();
  });
  // On the way back from another page, a browser fills the form as it was last left.
  addEventListener("pageshow", () => {
    const [navigation] = performance.getEntriesByType("navigation");
    if (navigation instanceof PerformanceNavigationTiming && navigation.type === "back_forward") {
      followUrl();
    }
  });
}

export function startFilters() {
  [...document.forms].filter((form) => form.hasAttribute("data-filters")).forEach(startForm);
}
