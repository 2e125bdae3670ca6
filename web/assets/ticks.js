// The rows that are ticked for the form with `data-least`, which says how many it needs.
// The tab remembers them, so they outlast a search, a sort, another page of the list, and a look at a row.

const form = [...document.forms].find((it) => it.dataset.least);
const key = `rootward-ticks-${location.pathname}`;
/**
 * In the order in which they were ticked.
 * @type {Set<string>}
 */
let ticked = new Set();

/** @returns {HTMLInputElement[]} */
function boxes() {
  return [...document.querySelectorAll("input")].filter((it) => it.type === "checkbox" && it.closest("td.tick"));
}

function load() {
  try {
    ticked = new Set(sessionStorage.getItem(key)?.split(" ").filter(Boolean));
  } catch {
    // The browser keeps nothing, so ticks last as long as the page.
  }
  show();
}

function save() {
  try {
    sessionStorage.setItem(key, [...ticked].join(" "));
  } catch {
    // As in `load`.
  }
  show();
}

function show() {
  const all = boxes();
  all.forEach((box) => (box.checked = ticked.has(box.value)));
  const unseen = ticked.size - all.filter((box) => box.checked).length;
  const isEnough = ticked.size >= Number(form?.dataset.least);
  const count = `${ticked.size} ticked${unseen > 0 ? `, ${unseen} of them not in view` : ""}.`;
  const into = form?.dataset.post?.includes("{first}") ? `They go into ${[...ticked][0]}.` : "";
  for (const status of document.querySelectorAll("[data-hint]")) {
    const words = [ticked.size > 0 && count, isEnough ? into : status.getAttribute("data-hint")].filter(Boolean).join(" ");
    if (status.textContent !== words) {
      status.replaceChildren(words);
    }
  }
  document.querySelectorAll("[data-unticks]").forEach((it) => it.toggleAttribute("hidden", ticked.size === 0));
  document.querySelectorAll("[data-needs-ticks]").forEach((it) => it.toggleAttribute("disabled", !isEnough));
}

/** @returns {string[]} */
export function ticks() {
  return [...ticked];
}

export function untickAll() {
  ticked.clear();
  save();
}

export function startTicks() {
  if (!form) {
    return;
  }
  document.addEventListener("change", ({ target }) => {
    const box = boxes().find((it) => it === target);
    if (box) {
      ticked[box.checked ? "add" : "delete"](box.value);
      save();
    }
  });
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.matches("[data-unticks]")) {
      untickAll();
    }
  });
  document.addEventListener("refreshed", show);
  addEventListener("pageshow", load);
  load();
}
