// The audit log. It holds people and keys by id, so their names are looked up among those who are still here.

import { call } from "../lib/api.js";
import { button, cameraName, empty, fill, h, heading, table, when } from "../lib/dom.js";

const ACTORS = [
  ["owner", "The admin"],
  ["server", "The server"],
  ["operator", "A local command"],
];

export default async function audit() {
  const names = new Map([...ACTORS, ...(await call("Key/ListKeys")).keys.map((key) => [key.keyId, key.name])]);
  let pageToken = "";
  do {
    const page = await call("Gallery/ListPeople", { pageToken });
    for (const person of page.people) names.set(person.personId, person.name);
    pageToken = page.nextPageToken;
  } while (pageToken);
  const named = (id) => {
    if (id.startsWith("camera:")) return h("bdi", cameraName(id.slice("camera:".length)));
    return names.has(id) ? h("bdi", names.get(id)) : id && h("span.muted", { title: id }, `Gone (${id.slice(0, 6)})`);
  };
  const [log, more, rows] = [h(".card"), h(".more"), []];

  async function load(pageToken) {
    const { entries, nextPageToken } = await call("Gallery/ListAudit", { pageToken, pageSize: 200 });
    rows.push(
      ...entries.map(({ time, actor, action, subject }) => [
        when(time),
        named(actor),
        action.replace("_", " "),
        named(subject),
      ]),
    );
    fill(log, rows.length > 0 && table(["When", "Who", "Did", "To"], rows));
    const none = empty(
      "log",
      "Nothing has happened yet",
      h("p", "Enrolments, exports and changes to keys are listed here."),
    );
    fill(more, nextPageToken && button("Show later ones", () => load(nextPageToken)), !rows.length && none);
  }

  await load();
  return [heading("Audit log", "Who did what, the oldest first. It keeps no name of anyone forgotten."), log, more];
}
