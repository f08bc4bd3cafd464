// Try a photo, and see why the committee decides as it does.

import { call } from "../lib/api.js";
import { button, cameraName, complain, empty, field, fill, h, heading } from "../lib/dom.js";
import { explain, headline } from "../lib/explain.js";
import { feedback } from "../lib/feedback.js";
import { acceptDrops, photo, picker } from "../lib/files.js";
import { recognise, verdict } from "../lib/recognition.js";

export default async function tryPhoto(signal) {
  const [{ cameras }, status] = await Promise.all([call("Console/ListCameras"), call("Status/GetStatus")]);
  const names = new Set([
    "console",
    ...cameras.map((each) => each.name),
    ...status.calibrations.map((each) => each.camera),
  ]);
  const camera = h(
    "select",
    [...names].map((name) => h("option", { value: name }, cameraName(name))),
  );
  const cropped = h("input", { type: "checkbox" });
  const liveness = h("input", { type: "checkbox" });
  const hint = status.people
    ? "Trying a photo does not enrol it."
    : ["Nobody is enrolled yet, so first ", h("a", { href: "#people" }, "add someone"), "."];
  const stage = h("", empty("photo", "Drop or paste a photo here", h("p", hint)));
  let file, url;
  let latest = 0;

  async function ask([chosen] = [{ file }]) {
    if (!(file = chosen?.file)) return;
    const ticket = ++latest;
    fill(stage, empty("pulse", "The experts are voting…"));
    const query = async () => ({
      photo: { ...(await photo(file)), cropped: cropped.checked },
      camera: camera.value,
      allVotes: true,
      livenessMode: liveness.checked ? "LIVENESS_MODE_REPORT" : "LIVENESS_MODE_OFF",
    });
    const view = await query()
      .then(recognise)
      .then(faces, (error) => empty("maybe", "That did not work", h("p", error.message)));
    if (ticket === latest) fill(stage, view);
  }

  function faces(decisions) {
    if (!decisions.length) {
      return empty(
        "scan",
        "No face found",
        h("p", "If the picture is only a face, with no margin, tick “Already cropped”."),
      );
    }
    URL.revokeObjectURL(url);
    const image = h("img", { src: (url = URL.createObjectURL(file)), alt: "The photo that you chose" });
    const [picture, detail] = [h(".picture", image), h(".card.stack", { "aria-live": "polite" })];
    const answers = decisions.map((decision) => feedback(decision));
    const choose = (index) => {
      boxes.forEach((box, other) => (box.ariaPressed = String(other === index)));
      fill(detail, h(".split", headline(decisions[index], false), answers[index]), explain(decisions[index]));
    };
    const boxes = decisions.map((decision, index) => {
      const { title, tone } = verdict(decision, false);
      return button(h("bdi", title), () => choose(index), `box.${tone}`);
    });
    image.onload = () => {
      const [across, down] = [image.naturalWidth, image.naturalHeight].map(
        (size) => (pixels) => `${(100 * pixels) / size}%`,
      );
      decisions.forEach(({ box: { x, y, width, height } }, index) => {
        Object.assign(boxes[index].style, {
          left: across(x),
          top: down(y),
          width: across(width),
          height: down(height),
        });
      });
      picture.append(...boxes);
    };
    image.onerror = () => {
      picture.className = "card stack";
      for (const box of boxes) box.className = "";
      fill(picture, h("p.muted", "The server read this file, but this browser cannot show it. Its faces:"), boxes);
    };
    choose(0);
    return h(".trial", picture, detail);
  }

  camera.onchange = cropped.onchange = liveness.onchange = () => ask();
  acceptDrops(signal, ask);
  addEventListener(
    "paste",
    ({ clipboardData }) => clipboardData.files[0] && ask([{ file: clipboardData.files[0] }]).catch(complain),
    { signal },
  );
  return [
    heading(
      "Try a photo",
      "See how each expert votes, and how near the threshold it comes.",
      picker("Choose a photo", ask, {}, "primary"),
    ),
    h(
      ".toolbar",
      field("As seen by", camera),
      h("label.check", cropped, "Already cropped"),
      h("label.check", liveness, "Check liveness"),
    ),
    stage,
  ];
}
