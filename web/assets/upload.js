// Sends the files that are chosen, or dropped on a `[data-drop]` element, to that element's target.

import { call, messageOf } from "./api.js";
import { refresh } from "./live.js";
import { toast } from "./toast.js";

const MOST_FILES = 10_000;
const MOST_BYTES = 64 << 20;

/**
 * @param {string} target
 * @param {File[]} files
 */
async function upload(target, files) {
  const sendable = files.filter((file) => file.size <= MOST_BYTES);
  const ids = [];
  let known = 0;
  for (const file of sendable) {
    toast(`Uploading ${ids.length + 1} of ${sendable.length}…`, { stays: true });
    const path = `/api/v1/targets/${encodeURIComponent(target)}/crashes?${new URLSearchParams({ name: file.name })}`;
    try {
      /** @type {{id: string, crashes: {new: boolean}[]}} */
      const receipt = await call(path, { method: "POST", body: file, headers: { "content-type": "application/octet-stream" } });
      ids.push(receipt.id);
      known += receipt.crashes.filter((crash) => !crash.new).length;
    } catch (error) {
      toast(`Sent ${ids.length} of ${files.length}, and stopped at ${file.name}. ${messageOf(error)}`, { failed: true });
      return;
    }
  }
  const tooLarge = files.length - sendable.length;
  const words = [
    `Sent ${ids.length} ${ids.length === 1 ? "input" : "inputs"} to ${target}.`,
    known > 0 ? `Already known: ${known}.` : "",
    tooLarge > 0 ? `Left out for being over 64 MiB: ${tooLarge}.` : "",
  ];
  const href = ids.length === 1 ? `/crashes/${ids[0]}` : `/targets/${encodeURIComponent(target)}/inputs`;
  toast(words.join(" ").trim(), { failed: tooLarge > 0, link: { words: "Open", href } });
  await refresh();
}

/**
 * @param {FileSystemDirectoryEntry} folder
 * @returns {Promise<FileSystemEntry[]>}
 */
async function entriesOf(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) {
      return entries.filter((entry) => !entry.name.startsWith(".") && entry.name !== "README.txt");
    }
    entries.push(...some);
  }
}

/**
 * Adds the files at or below an entry. Of a fuzzer's folder, only its crashes are taken.
 * @param {FileSystemEntry} entry
 * @param {File[]} files
 */
async function gather(entry, files) {
  if (entry.isDirectory) {
    const entries = await entriesOf(/** @type {FileSystemDirectoryEntry} */ (entry));
    /** @param {RegExp} name */
    const folders = (name) => entries.filter((it) => it.isDirectory && name.test(it.name));
    const crashes = folders(/^(crashes.*|artifacts|solutions|objectives)$/);
    const isFuzzers = crashes.length > 0 && folders(/^(queue|corpus)$/).length > 0;
    for (const inner of isFuzzers ? crashes : entries) {
      await gather(inner, files);
    }
  } else if (files.length < MOST_FILES) {
    files.push(await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject)));
  } else {
    throw new Error(`That is over ${MOST_FILES} files. Send them with \`rootward upload\`.`);
  }
}

/**
 * @param {string} target
 * @param {DataTransfer} dropped
 */
async function uploadDropped(target, dropped) {
  // The items can be read only until the first `await`.
  const items = [...dropped.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  /** @type {File[]} */
  const files = [];
  try {
    for (const item of items) {
      if (item instanceof File) {
        files.push(item);
      } else if (item) {
        await gather(item, files);
      }
    }
    await upload(target, files);
  } catch (error) {
    toast(messageOf(error), { failed: true });
  }
}

/**
 * Lights up the zone that files are over, if any, and returns it.
 * @param {DragEvent} event
 * @returns {HTMLElement | null}
 */
function track(event) {
  const hasFiles = event.dataTransfer?.types.includes("Files") ?? false;
  const zone = hasFiles && event.target instanceof Element ? event.target.closest("[data-drop]") : null;
  document.querySelectorAll(".dropping").forEach((it) => it.classList.remove("dropping"));
  zone?.classList.toggle("dropping", event.type === "dragover");
  if (hasFiles) {
    // The browser would otherwise leave the page to show the file.
    event.preventDefault();
  }
  return zone instanceof HTMLElement ? zone : null;
}

export function startUploads() {
  document.addEventListener("dragover", track);
  document.addEventListener("dragleave", track);
  document.addEventListener("drop", (event) => {
    const target = track(event)?.dataset.drop;
    if (target && event.dataTransfer) {
      void uploadDropped(target, event.dataTransfer);
    } else if (event.defaultPrevented) {
      const advice = document.querySelector("[data-drop]") ? "Drop them on a target." : "This page takes no uploads.";
      toast(`Nothing was sent. ${advice}`, { failed: true });
    }
  });
  // A refresh may replace the input while its chooser is open, and its events then reach no further.
  const picked = (/** @type {Event} */ { target: input }) => {
    if (input instanceof HTMLInputElement && input.dataset.upload && input.files?.length) {
      void upload(input.dataset.upload, [...input.files]);
      input.value = "";
    }
  };
  document.addEventListener("click", ({ target }) => target?.addEventListener("change", picked));
  document.addEventListener("change", picked);
}
