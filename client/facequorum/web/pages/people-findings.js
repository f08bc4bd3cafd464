// What the server's review of the gallery has found.

import { call } from "../lib/api.js";
import { count, every, fill, h } from "../lib/dom.js";

const MOST_OPEN = 3;

/** Keeps itself up to date. It is redrawn only when something has changed, so that it stays as it was opened. */
export async function findings(signal) {
  const [list, waiting] = [h(".findings"), h("p.muted")];
  let shown;
  async function refresh() {
    const { findings, unreviewedPeople } = await call("Status/GetStatus");
    fill(waiting, unreviewedPeople > 0 && `${count(unreviewedPeople, "person", "people")} still to be reviewed.`);
    if (shown === (shown = JSON.stringify(findings))) return;
    const summary = h("summary", `${count(findings.length, "enrolment")} to look at`);
    const notes = h(".stack", findings.map(note));
    fill(list, findings.length > 0 && h("details", { open: findings.length <= MOST_OPEN }, summary, notes));
  }
  await refresh();
  every(3, signal, refresh);
  return [list, waiting];
}

function note({ kind, name, otherName, photos }) {
  if (kind === "FINDING_KIND_SAME_PERSON") {
    const advice = "If they are, forget one, and add their photos to the other.";
    return h("p.note", h("bdi", name), " and ", h("bdi", otherName), ` seem to be one person. ${advice}`);
  }
  const which = `${photos.length > 1 ? "Photos" : "Photo"} ${photos.join(", ")} of `;
  const advice = "Export has the photos in that order. To drop one, forget the person and add the others again.";
  return h("p.note", which, h("bdi", name), ` may show someone else. ${advice}`);
}
