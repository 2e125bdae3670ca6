// Keeps a note that is being typed until the server has it, whatever becomes of the page or the sign-in.

const field = document.querySelector("textarea[data-draft]");
const note = field instanceof HTMLTextAreaElement ? field : undefined;
const key = `rootward-draft-${note?.dataset.draft}`;

function save() {
  try {
    if (note?.value) {
      localStorage.setItem(key, note.value);
    } else {
      localStorage.removeItem(key);
    }
  } catch {
    // The browser keeps nothing, so the page is all there is.
    addEventListener("beforeunload", (event) => note?.value && event.preventDefault());
  }
}

/** @returns {string} */
export function typedNote() {
  return note?.value ?? "";
}

/**
 * Takes out what the server has now, and leaves what was typed meanwhile.
 * @param {string} sent
 */
export function forgetNote(sent) {
  if (note?.value.startsWith(sent)) {
    note.value = note.value.slice(sent.length);
    save();
  }
}

export function startDrafts() {
  if (note) {
    note.addEventListener("input", save);
    try {
      note.value = localStorage.getItem(key) ?? "";
    } catch {
      // Then nothing was saved either.
    }
  }
}
