// What every page does. All of it is optional: a page can be read without.

import { startActions } from "./actions.js";
import { startDrafts } from "./draft.js";
import { startFilters } from "./filters.js";
import { startLiveUpdates } from "./live.js";
import { startTicks } from "./ticks.js";
import { startUploads } from "./upload.js";

const YEAR_SECONDS = 365 * 24 * 3600;

/** @param {Element} button */
async function copy(button) {
  const code = button.previousElementSibling;
  if (!code) {
    return;
  }
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Without TLS there is a clipboard only on loopback.
    getSelection()?.selectAllChildren(code);
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  // Choosing the system's theme goes back to following it.
  const age = dataset.theme === system ? 0 : YEAR_SECONDS;
  document.cookie = `rootward-theme=${dataset.theme}; Path=/; Max-Age=${age}; SameSite=Lax`;
}

/** @param {Element | null} kept */
function closeMenus(kept) {
  document.querySelectorAll(".menu[open]").forEach((menu) => menu.toggleAttribute("open", menu === kept));
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  if (!(target instanceof Element)) {
    return;
  }
  closeMenus(target.closest("summary")?.parentElement ?? null);
  const dialog = document.getElementById(target.closest("[data-opens]")?.getAttribute("data-opens") ?? "");
  if (dialog instanceof HTMLDialogElement) {
    dialog.showModal();
  } else if (target.matches("[data-copy]")) {
    void copy(target);
  } else if (target.closest("#theme")) {
    switchTheme();
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.key === "Escape") {
    closeMenus(null);
  } else if (isTyping || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (event.key === "/" && document.getElementById("search")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const links = [...document.querySelectorAll("td.main a, .newest li > a")];
    const next = links[links.findIndex((it) => it === document.activeElement) + (event.key === "j" ? 1 : -1)];
    if (next instanceof HTMLElement) {
      next.focus();
    }
  }
}

document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
startFilters();
startTicks();
startActions();
startDrafts();
startUploads();
startLiveUpdates();
