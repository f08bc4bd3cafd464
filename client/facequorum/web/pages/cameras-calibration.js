// Calibrating a camera from its footage, and showing what came of it.

import { call, imageUrl, Refusal } from "../lib/api.js";
import {
  actions,
  button,
  confirmation,
  count,
  dialog,
  field,
  fill,
  form,
  h,
  percent,
  submit,
  table,
  toast,
} from "../lib/dom.js";
import { nameInput, personField } from "../lib/fields.js";
import { frame, MAX_BYTES, photo } from "../lib/files.js";

const MOST_PIECES = 300;

export function calibration(camera, found, refresh) {
  const start = button(found ? "Calibrate again" : "Calibrate", () => calibrate(camera).then(refresh));
  if (!found) return h(".calibration.split", h("span.muted", "Not calibrated"), start);
  const state = found.state.replace("CALIBRATION_STATE_", "");
  const undo = async () => {
    const text = `The ${count(found.faces, "face")} kept for it, and all that was fitted on them, are erased.`;
    if (!(await confirmation(`Undo the calibration of ${camera}?`, text, "Undo"))) return;
    await call("Calibration/ForgetCalibration", { camera });
    await refresh();
  };
  const views = found.domains.map(({ share, yaw, pitch, size, brightness }) => {
    return [
      percent(share),
      `${Math.round(yaw)}°`,
      `${Math.round(pitch)}°`,
      `${Math.round(size)} px`,
      percent(brightness),
    ];
  });
  return h(
    ".calibration.stack",
    h(
      "h3",
      { WORKING: "Calibrating", READY: "Calibrated", FAILED: "Calibration failed" }[state],
      h("span", `${count(found.faces, "face")} of strangers kept`),
    ),
    state === "WORKING" && h("progress", { value: found.progress, "aria-label": "Calibration" }),
    h(state === "FAILED" ? "p.error" : "small", found.message),
    views.length > 0 && table(["Typical view", "Turned", "From above", "Width", "Light"], views),
    h(
      ".row",
      start,
      state === "READY" && button("Contact sheet", () => contactSheet(camera)),
      button("Undo…", undo, "warning"),
    ),
  );
}

export function calibrate(camera = "") {
  const name = nameInput({ value: camera });
  const files = h("input", { type: "file", multiple: true, required: true, accept: "video/*,image/*,.heic,.pgm" });
  const words = h("p.muted", { role: "status" });
  return dialog("Calibrate a camera", (close) => {
    async function send() {
      try {
        const footage = await gather([...files.files], (pieces) => fill(words, `Read ${count(pieces, "picture")}…`));
        fill(words, "The server is finding the faces…");
        const { enrolledFaces } = await call(
          "Calibration/Calibrate",
          { camera: name.value, footage },
          { seconds: 600 },
        );
        toast(
          `Calibration has begun.${enrolledFaces ? ` ${count(enrolledFaces, "face")} of enrolled people left out.` : ""}`,
        );
        close();
      } finally {
        fill(words);
      }
    }
    return form(
      send,
      h(
        "p",
        "The committee adapts to a camera from footage of people passing it. Nobody needs to be labelled. The server keeps some of the strangers' faces until you undo it.",
      ),
      field("Camera", name, "The name that it gives when it asks."),
      field("A video, or photos", files, "They must show at least 10 faces of people who are not enrolled."),
      h("small", "For a live stream or a long recording, use ", h("code", "facequorum calibrate"), "."),
      words,
      actions(submit("Calibrate")),
    );
  });
}

/** Pieces spread evenly over the footage, as many as fit in one message. */
async function gather(files, onPiece) {
  let blobs = [];
  for (const file of files) {
    const pieces = file.type.startsWith("video/") ? framesOf(file, Math.ceil(MOST_PIECES / files.length)) : [file];
    for await (const blob of pieces) onPiece(blobs.push(blob));
  }
  while (
    blobs.length > 1 &&
    (blobs.length > MOST_PIECES || blobs.reduce((bytes, { size }) => bytes + size, 0) > MAX_BYTES)
  ) {
    blobs = blobs.filter((_, index) => index % 10 !== 1);
  }
  return Promise.all(blobs.map(async (blob) => ({ photo: await photo(blob) })));
}

async function* framesOf(file, most) {
  const video = h("video", { muted: true, preload: "auto", src: URL.createObjectURL(file) });
  const failure = new Refusal(
    "UNREADABLE_VIDEO",
    `This browser cannot play ${file.name}. Use facequorum calibrate instead.`,
  );
  const event = (name) =>
    new Promise((resolve, reject) => {
      video.addEventListener(name, resolve, { once: true });
      video.onerror = () => reject(failure);
    });
  try {
    await event("loadeddata");
    if (!video.videoWidth || !Number.isFinite(video.duration)) throw failure;
    const step = Math.max(video.duration / most, 0.25);
    for (let time = step / 2; time < video.duration; time += step) {
      video.currentTime = time;
      await event("seeked");
      yield await frame(video, Infinity); // at full size, since how large the camera sees faces is what is measured
    }
  } finally {
    URL.revokeObjectURL(video.src);
  }
}

function contactSheet(camera) {
  const [person, sheet] = [personField("Person"), h(".sheet")];
  const show = async () => {
    const { image } = await call("Calibration/GetContactSheet", { name: person.input.value, camera });
    fill(sheet, h("img", { src: imageUrl(image, "png"), alt: "Their photos, and the faces synthesised from them" }));
  };
  const text = `How the committee expects someone to look on ${camera}.`;
  return dialog("Contact sheet", () => form(show, h("p", text), person.element, actions(submit("Show")), sheet));
}
