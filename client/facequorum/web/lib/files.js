// Photos from the user's disk: chosen or dropped, singly or in folders. Each is {path, file}.

import { base64, Refusal } from "./api.js";
import { button, complain, h } from "./dom.js";

/** What fits in a message, once it is base64. */
export const MAX_BYTES = 34e6;
/** The files and folders that operating systems and NAS boxes make, as in the SDK's folders.py. */
const SYSTEM_NAMES = [
  /\..*|__MACOSX|Network Trash Folder|Temporary Items|Icon\r|.*\.(aae|xmp)/,
  /\$RECYCLE\.BIN|RECYCLE[RD]|System Volume Information|FOUND\.\d{3}|(eh)?thumbs\.db|desktop\.ini/,
  /.*:Zone\.Identifier|lost\+found|LOST\.DIR|[#@]recycle|Recycle Bin|trashbox|[#~]snapshot/,
  /@(eaDir|tmp|sharebin|Recently-Snapshot|Transcode|__thumb)/,
].map((names) => new RegExp(`^(${names.source})$`, "i"));

export const isUsersOwn = ({ path }) => !path.split("/").some((part) => SYSTEM_NAMES.some((names) => names.test(part)));

/** A browser tells a file's type by its suffix, and knows few. The server tells by the content, so it gets the rest. */
export const mayBePicture = ({ file }) => /^(image\/|application\/octet-stream$|$)/.test(file.type);

/** The file goes as it is: the server reads formats that browsers cannot, such as HEIC. */
export async function photo(file) {
  if (file.size > MAX_BYTES) throw new Refusal("PICTURE_TOO_LARGE", "The file is over 34 MB: save a smaller copy.");
  return { data: await base64(file) };
}

/** A button that opens the file picker. `options` are the input's properties. */
export function picker(label, onFiles, options = {}, kind = "") {
  const input = h("input", { type: "file", hidden: true, accept: "image/*,.heic,.heif,.hif,.mpo,.pgm", ...options });
  input.onchange = async () => {
    const files = [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
    input.value = "";
    if (files.length) await Promise.resolve(onFiles(files)).catch(complain);
  };
  return [button(label, () => input.click(), kind), input];
}

/** Takes drops anywhere in the window, until the signal. */
export function acceptDrops(signal, onFiles) {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  const listen = (name, handler) => addEventListener(name, handler, { signal });
  listen("dragover", (event) => {
    event.preventDefault();
    highlight(event.dataTransfer.types.includes("Files"));
  });
  listen("dragleave", (event) => event.relatedTarget || highlight(false));
  listen("drop", (event) => {
    event.preventDefault();
    highlight(false);
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesIn(entry) : { path: file.name, file };
    });
    if (found.length && !document.querySelector("dialog[open]")) {
      Promise.all(found)
        .then((files) => onFiles(files.flat()))
        .catch(complain);
    }
  });
}

async function filesIn(folder) {
  const [reader, found] = [folder.createReader(), []];
  for (let entries; (entries = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const entry of entries) {
      if (entry.isDirectory) found.push(await filesIn(entry));
      else found.push({ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    }
  }
  return found.flat();
}

/** A video's present frame as a JPEG Blob, no longer than `side`. */
export function frame(video, side) {
  const scale = Math.min(1, side / Math.max(video.videoWidth, video.videoHeight));
  const canvas = h("canvas", { width: video.videoWidth * scale, height: video.videoHeight * scale });
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
}
