// Each camera's weights, its feedback and its calibration.

import { call } from "../lib/api.js";
import { bar, button, cameraName, count, empty, every, fill, h, heading, percent, table, when } from "../lib/dom.js";
import { calibrate, calibration } from "./cameras-calibration.js";
import { answers } from "./cameras-feedback.js";

export default async function cameras(signal) {
  const list = h(".cameras");
  let shown;

  async function refresh() {
    const [{ cameras }, status] = await Promise.all([call("Console/ListCameras"), call("Status/GetStatus")]);
    const { calibrations, feedback } = status;
    const names = new Set([...cameras.map((c) => c.name), ...[...calibrations, ...feedback].map((c) => c.camera)]);
    const found = [...names].map((name) => [
      name,
      cameras.find((c) => c.name === name),
      calibrations.find((c) => c.camera === name),
      feedback.filter((c) => c.camera === name),
    ]);
    const state = JSON.stringify(found, (_, value) => (typeof value === "number" ? value.toFixed(2) : value));
    if (state === shown) return;
    shown = state;
    const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
    const none = empty(
      "camera",
      "No camera has reported yet",
      h("p", "Check in from a phone, or run ", h("code", "facequorum watch 0 --camera door"), "."),
    );
    fill(list, found.length ? found.map((each) => card(...each, refresh)) : none);
    list.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  }

  await refresh();
  every(3, signal, refresh);
  const text = "Feedback lowers a camera's trust in the experts who are often wrong there.";
  return [
    heading(
      "Cameras",
      text,
      button("Calibrate a camera", () => calibrate().then(refresh)),
    ),
    list,
  ];
}

function card(name, camera, calibrated, feedback, refresh) {
  const facts =
    camera && `${count(camera.decisions, "decision")} in the last day · last seen ${when(camera.lastSeen)}`;
  return h(
    "section.card.stack",
    h("", h("h2", h("bdi", cameraName(name))), h("small", facts || "No decisions yet")),
    camera && weights(camera),
    feedback.length > 0 && answers(name, feedback, refresh),
    name && calibration(name, calibrated, refresh),
  );
}

function weights({ standings }) {
  const heaviest = Math.max(...standings.map((each) => each.weight)) || 1;
  const rows = standings.map(({ expert, weight, trust, trials, successes }) => [
    expert,
    bar(weight / heaviest, percent(weight), "weight"),
    bar(trust),
    trials >= 0.5 ? `${Math.round(successes)} of ${Math.round(trials)}` : "–",
  ]);
  return table(["Expert", "Recent weight", "Trust", "Right"], rows);
}
