// Keeps the page up to date: fetches it again when something happens, and swaps in each
// `[data-live]` element that has changed.

const LEAST_PAUSE_MS = 700;
/** A page that is slow to make is fetched less often, so that it takes little of the server. */
const PAUSE_PER_FETCH = 10;
const RECONNECT_MS = 5000;
const LIVE = "[data-live]:not([data-live] *)";

/** Each live element as the server last sent it. */
const sent = new Map([...document.querySelectorAll(LIVE)].map((it) => [it.id, it.outerHTML]));
/** @type {EventSource | undefined} */
let events;
/** @type {number | undefined} */
let timer;
let dueAt = Infinity;
let restsUntil = 0;
let latest = 0;
let isConnected = false;
/** Whether the last fetch of the page failed. */
let hasFailed = false;
/** Whether a change is kept from text that is selected. */
let isHeldBack = false;

/** Brings the page up to date now. */
export async function refresh() {
  const number = ++latest;
  const started = performance.now();
  const response = await fetch(location.href, { headers: { accept: "text/html" } }).catch(() => undefined);
  const html = await response?.text().catch(() => undefined);
  if (number !== latest) {
    return;
  }
  restsUntil = performance.now() + Math.max(LEAST_PAUSE_MS, (performance.now() - started) * PAUSE_PER_FETCH);
  hasFailed = !response?.ok || !html;
  isHeldBack = false;
  if (response?.redirected) {
    location.assign(response.url);
  } else if (response?.ok && html) {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(LIVE).forEach(swapIn);
    document.body.dataset.refresh = page.body.dataset.refresh;
    document.dispatchEvent(new Event("refreshed"));
  }
  showStatus();
  refreshWithin(hasFailed ? Math.min(idleMs(), RECONNECT_MS) : idleMs());
}

/** @returns {number} */
function idleMs() {
  return Number(document.body.dataset.refresh) * 1000;
}

/** @param {number} ms */
function refreshWithin(ms) {
  const at = Math.max(performance.now() + ms, restsUntil);
  if (at < dueAt && !document.hidden) {
    clearTimeout(timer);
    dueAt = at;
    timer = setTimeout(() => {
      dueAt = Infinity;
      void refresh();
    }, at - performance.now());
  }
}

/**
 * Replaces an element, and keeps what the reader has opened and focused in it.
 * @param {Element} fresh
 */
function swapIn(fresh) {
  const old = document.getElementById(fresh.id);
  if (!old || sent.get(fresh.id) === fresh.outerHTML) {
    return;
  }
  const selection = getSelection();
  if (selection?.type === "Range" && selection.containsNode(old, true)) {
    isHeldBack = true;
    return;
  }
  sent.set(fresh.id, fresh.outerHTML);
  if (old instanceof HTMLSelectElement && fresh instanceof HTMLSelectElement) {
    // Only its options change, so that it stays open.
    const { value } = fresh;
    old.replaceChildren(...fresh.options);
    old.value = value;
    return;
  }
  const opened = [...old.querySelectorAll("details")].map((it) => it.open);
  fresh.querySelectorAll("details").forEach((it, index) => (it.open = opened[index] ?? it.open));
  fresh.querySelectorAll("tr[id]").forEach((row) => row.classList.toggle("arrived", !document.getElementById(row.id)));
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const position = focused ? alike(old, focused).indexOf(focused) : -1;
  old.replaceWith(fresh);
  const heir = focused && alike(fresh, focused)[position];
  if (heir instanceof HTMLElement) {
    heir.focus({ preventScroll: true });
  }
}

/**
 * The elements below `root` with the same tag and attributes as `model`.
 * @param {Element} root
 * @param {Element} model
 * @returns {Element[]}
 */
function alike(root, model) {
  return [...root.querySelectorAll(model.localName)].filter((it) => it.cloneNode().isEqualNode(model.cloneNode()));
}

/** Says "Live" only while the page shows all that the server has. */
function showStatus() {
  const trouble = [
    isHeldBack && "Paused while text is selected",
    !isConnected && "Reconnecting…",
    hasFailed && "Out of date",
  ].find(Boolean);
  const sign = document.getElementById("connection");
  const words = trouble || "Live";
  if (sign && sign.textContent !== words) {
    sign.replaceChildren(words);
    sign.classList.toggle("lost", Boolean(trouble));
  }
}

/** A browser opens only six connections to a server, so a tab that is hidden gives up its own. */
function listen() {
  events?.close();
  if (document.hidden) {
    return;
  }
  const { target } = document.body.dataset;
  const source = new EventSource(`/api/v1/events${target ? `?${new URLSearchParams({ target })}` : ""}`);
  events = source;
  for (const name of ["ready", "crash", "bug", "lagged"]) {
    source.addEventListener(name, () => refreshWithin(0));
  }
  source.addEventListener("ready", () => {
    isConnected = true;
    showStatus();
  });
  source.addEventListener("error", () => {
    isConnected = false;
    showStatus();
    // After a refusal the browser does not try again by itself.
    if (source.readyState === EventSource.CLOSED) {
      refreshWithin(0);
      setTimeout(listen, RECONNECT_MS);
    }
  });
}

export function startLiveUpdates() {
  if (document.body.dataset.refresh) {
    document.addEventListener("visibilitychange", listen);
    document.addEventListener("selectionchange", () => isHeldBack && refreshWithin(0));
    listen();
  }
}
