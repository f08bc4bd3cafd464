// Recent decisions from all cameras, to confirm or correct.

import { call, imageUrl } from "../lib/api.js";
import { button, cameraName, complain, dialog, empty, every, field, fill, h, heading, icon, when } from "../lib/dom.js";
import { explain, headline, margin } from "../lib/explain.js";
import { feedback } from "../lib/feedback.js";
import { LIVENESS, verdict } from "../lib/recognition.js";

const MOST_ROWS = 500;

export default async function decisions(signal) {
  const [{ cameras }, { keepsPictures }] = await Promise.all([call("Console/ListCameras"), call("Console/GetConsole")]);
  const camera = h(
    "select",
    h("option", "All cameras"),
    cameras.map(({ name }) => h("option", cameraName(name))),
  );
  const unreviewed = h("input", { type: "checkbox" });
  const [list, more] = [h("ul.decisions.card"), h(".more")];
  let latest = 0;

  async function page(pageToken) {
    const ticket = ++latest;
    const filters = { camera: cameras[camera.selectedIndex - 1]?.name, unreviewed: unreviewed.checked };
    const found = await call("Console/ListDecisions", { ...filters, pageToken });
    return ticket === latest ? found : null;
  }

  function show(found, earlier = []) {
    if (!found) return;
    fill(list, earlier, found.decisions.map(row));
    const older = async () => show(await page(found.nextPageToken), [...list.children]);
    const nothing = empty("list", "No decisions to show", h("p", "They appear here as cameras and phones see faces."));
    fill(more, found.nextPageToken && button("Show older", older), !list.children.length && nothing);
  }

  // Rows must not move under someone who is about to press one's button.
  const inUse = () =>
    document.querySelector("dialog[open], .decisions :focus-visible, .more [aria-busy]") ||
    (matchMedia("(hover)").matches && list.matches(":hover"));

  async function addNew() {
    const found = !inUse() && (await page());
    if (!found || inUse()) return;
    const shown = new Set([...list.children].map((item) => item.id));
    const fresh = found.decisions.filter((each) => !shown.has(each.decision.decisionId));
    if (fresh.length === found.decisions.length || (fresh.length && shown.size > MOST_ROWS)) show(found);
    else list.prepend(...fresh.map(row));
  }

  camera.onchange = unreviewed.onchange = () => page().then(show, complain);
  show(await page());
  every(3, signal, addNew);
  const pictures = keepsPictures
    ? "with their faces"
    : "without pictures. To see faces here, start the server with --keep-pictures";
  return [
    heading("Decisions", `Kept for a day, ${pictures}. Your answers move each camera's weights.`),
    h(".toolbar", field("Camera", camera), h("label.check", unreviewed, "Only those with no answer")),
    list,
    more,
  ];
}

function row({ decision, time, camera, verification, reviewed, trueName, picture }) {
  const { title, tone } = verdict(decision, verification);
  const [best] = decision.candidates;
  const nearest = !decision.person &&
    best?.name && [verification ? "claimed " : "nearest ", h("bdi", best.name), " · "];
  const face = picture ? h("img", { src: imageUrl(picture), alt: "" }) : h(".badge", icon(tone));
  const facts = h(
    "small",
    h("bdi", cameraName(camera)),
    ` · ${when(time)}`,
    best && [" · ", nearest, margin(decision)],
    decision.liveness !== "LIVENESS_NOT_CHECKED" && ` · ${LIVENESS[decision.liveness]}`,
  );
  const open = () =>
    dialog(`${cameraName(camera)}, ${when(time)}`, () => [headline(decision, verification), explain(decision)]);
  const answer = { claim: verification ? (best?.name ?? "") : undefined, said: reviewed ? trueName : undefined };
  const forgotten = decision.person && !decision.person.name;
  return h(
    `li.${tone}`,
    { id: decision.decisionId },
    button([face, h("span", h("bdi", title), facts)], open, "summary"),
    !forgotten && feedback(decision, answer),
  );
}
