// Sends the files that are chosen, or dropped on a `[data-drop]` element, to that element's target.

import { call, messageOf } from "./api.js";
import { refresh } from "./live.js";
import { toast } from "./toast.js";

const MOST_FILES = 10_000;
const MOST_BYTES = 64 << 20;
const UNSENT_KEY = "rootward-unsent";

/**
 * The uploads that are under way, and those that failed on this page. The files of a drop are not
 * counted until its folders have been read.
 * @typedef {{target: string, sent: number, count?: number, hasFailed?: boolean}} Batch
 * @type {Set<Batch>}
 */
const unfinished = new Set();

/**
 * @param {string} target
 * @param {() => Promise<File[]>} list
 */
async function upload(target, list) {
  // Whoever tries again has seen what failed.
  [...unfinished].filter((it) => it.hasFailed).forEach((it) => unfinished.delete(it));
  /** @type {Batch} */
  const batch = { target, sent: 0 };
  unfinished.add(batch);
  try {
    await send(batch, await list());
    unfinished.delete(batch);
  } catch (error) {
    batch.hasFailed = true;
    toast(messageOf(error), { failed: true });
  }
  await refresh();
}

/**
 * @param {Batch} batch
 * @param {File[]} files
 */
async function send(batch, files) {
  const { target } = batch;
  batch.count = files.length;
  const sendable = files.filter((file) => file.size <= MOST_BYTES);
  /** @type {string[]} */
  const ids = [];
  let known = 0;
  for (const file of sendable) {
    toast(`Uploading ${batch.sent + 1} of ${sendable.length}…`, { stays: true });
    const path = `/api/v1/targets/${encodeURIComponent(target)}/crashes?${new URLSearchParams({ name: file.name })}`;
    try {
      /** @type {{crashes: {id: string, new: boolean}[]}} */
      const receipt = await call(path, { method: "POST", body: file, headers: { "content-type": "application/octet-stream" } });
      batch.sent += 1;
      // An archive gives several.
      receipt.crashes.forEach((crash) => ids.push(crash.id));
      known += receipt.crashes.filter((crash) => !crash.new).length;
    } catch (error) {
      throw new Error(`Sent ${batch.sent} of ${files.length}, and stopped at ${file.name}. ${messageOf(error)}`, { cause: error });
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
 * @param {DataTransfer} dropped
 * @returns {Promise<File[]>}
 */
async function filesOf(dropped) {
  // The items can be read only until the first `await`.
  const items = [...dropped.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  /** @type {File[]} */
  const files = [];
  for (const item of items) {
    if (item instanceof File) {
      files.push(item);
    } else if (item) {
      await gather(item, files);
    }
  }
  return files;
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

/** Asks before the page is left with files unsent, and has the next page say how far they got. */
function warnOfUnsentUploads() {
  addEventListener("beforeunload", (event) => {
    if ([...unfinished].some((batch) => !batch.hasFailed)) {
      event.preventDefault();
    }
  });
  addEventListener("pagehide", () => {
    if (unfinished.size > 0) {
      const words = [...unfinished].map(({ target, sent, count }) => `The upload to ${target} stopped at ${sent} of ${count ?? "its"} files.`);
      sessionStorage.setItem(UNSENT_KEY, `${words.join(" ")} Sending them all again is harmless.`);
    }
  });
  addEventListener("pageshow", () => {
    const words = sessionStorage.getItem(UNSENT_KEY);
    if (words) {
      sessionStorage.removeItem(UNSENT_KEY);
      toast(words, { failed: true });
    }
  });
}

export function startUploads() {
  warnOfUnsentUploads();
  document.addEventListener("dragover", track);
  document.addEventListener("dragleave", track);
  document.addEventListener("drop", (event) => {
    const target = track(event)?.dataset.drop;
    if (target && event.dataTransfer) {
      const dropped = event.dataTransfer;
      void upload(target, () => filesOf(dropped));
    } else if (event.defaultPrevented) {
      const advice = document.querySelector("[data-drop]") ? "Drop them on a target." : "This page takes no uploads.";
      toast(`Nothing was sent. ${advice}`, { failed: true });
    }
  });
  // A refresh may replace the input while its chooser is open, and its events then reach no further.
  const picked = (/** @type {Event} */ { target: input }) => {
    if (input instanceof HTMLInputElement && input.dataset.upload && input.files?.length) {
      const files = [...input.files];
      void upload(input.dataset.upload, async () => files);
      input.value = "";
    }
  };
  document.addEventListener("click", ({ target }) => target?.addEventListener("change", picked));
  document.addEventListener("change", picked);
}
