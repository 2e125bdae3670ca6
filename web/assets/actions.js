// Forms that call the API.
//
// data-post       The route. `{first}` takes the first value of the form's list.
// data-then       `bug` opens the bug that results. Otherwise the page is brought up to date.
// data-ticks      The field in which the ticked rows are sent, as a list.
// data-with-note  A note that has been typed on the page is sent along.
//
// The fields are sent as JSON: `name[]` makes a list, a lone checkbox `true`, and an empty one nothing.

import { call, messageOf } from "./api.js";
import { forgetNote, typedNote } from "./draft.js";
import { refresh } from "./live.js";
import { ticks, untickAll } from "./ticks.js";
import { toast } from "./toast.js";

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Record<string, string | string[] | boolean>}
 */
function fieldsOf(form, button) {
  /** @type {Record<string, string | string[] | boolean>} */
  const fields = {};
  const data = new FormData(form, button);
  for (const [name, value] of data) {
    const control = form.elements.namedItem(name);
    if (name.endsWith("[]")) {
      fields[name.slice(0, -2)] = data.getAll(name).flatMap((it) => String(it).split(/[\s,]+/)).filter(Boolean);
    } else if (value !== "") {
      fields[name] = (control instanceof HTMLInputElement && control.type === "checkbox") || String(value);
    }
  }
  if (form.dataset.ticks) {
    fields[form.dataset.ticks] = ticks();
  }
  return fields;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} route
 * @param {HTMLElement | null} button
 */
async function send(form, route, button) {
  const fields = fieldsOf(form, button);
  const note = form.matches("[data-with-note], :has([data-draft])") ? typedNote() : "";
  if (note.trim() && "withNote" in form.dataset) {
    fields.note = note;
  }
  const path = route.replace("{first}", () => Object.values(fields).find(Array.isArray)?.shift() ?? "");
  const complaint = form.querySelector(".error");
  complaint?.replaceChildren();
  form.ariaBusy = "true";
  try {
    /** @type {{id: string}} */
    const answer = await call(path, { method: "POST", body: JSON.stringify(fields) });
    if (note) {
      forgetNote(note);
    } else {
      form.reset();
    }
    if (form.dataset.ticks) {
      untickAll();
    }
    if (form.dataset.then === "bug") {
      location.assign(`/bugs/${answer.id}`);
    } else {
      // A selection would hold back the very change that was asked for.
      if (getSelection()?.type === "Range") {
        getSelection()?.removeAllRanges();
      }
      await refresh();
    }
  } catch (error) {
    if (complaint) {
      complaint.replaceChildren(messageOf(error));
    } else {
      toast(messageOf(error), { failed: true });
    }
  } finally {
    form.ariaBusy = "false";
  }
}

export function startActions() {
  // A double click means one action, however fast the server is.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target instanceof Element && event.target.closest("[data-post] button")) {
      event.preventDefault();
    }
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    const cancels = event.submitter?.getAttribute("formmethod") === "dialog";
    if (form instanceof HTMLFormElement && form.dataset.post && !cancels) {
      event.preventDefault();
      if (form.ariaBusy !== "true") {
        void send(form, form.dataset.post, event.submitter);
      }
    }
  });
}
