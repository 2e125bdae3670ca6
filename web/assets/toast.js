// One message at a time, in a corner of the page.

const SHOWN_MS = 8000;

/** @type {number | undefined} */
let timer;

/**
 * @param {string} words
 * @param {{failed?: boolean, stays?: boolean, link?: {words: string, href: string}}} [options]
 */
export function toast(words, { failed = false, stays = failed, link } = {}) {
  const message = document.createElement("p");
  message.classList.toggle("failed", failed);
  message.append(words);
  if (link) {
    message.append(Object.assign(document.createElement("a"), { textContent: link.words, href: link.href }));
  }
  const close = Object.assign(document.createElement("button"), { className: "quiet", textContent: "Close" });
  close.addEventListener("click", () => message.remove());
  message.append(close);
  document.getElementById("toast")?.replaceChildren(message);
  clearTimeout(timer);
  if (!stays) {
    timer = setTimeout(() => message.remove(), SHOWN_MS);
  }
}
