// The gallery. Only a page of it is ever loaded, and the server does the searching.

import { call, imageUrl } from "../lib/api.js";
import { afterTyping, button, count, empty, fill, h, heading } from "../lib/dom.js";
import { acceptDrops, picker } from "../lib/files.js";
import { addPhotos } from "./people-add.js";
import { findings } from "./people-findings.js";
import { showPerson } from "./people-one.js";

const PAGE = 48;

export default async function people(signal) {
  const search = h("input", { type: "search", placeholder: "Search by name", "aria-label": "Search by name" });
  const [total, list, more] = [h("span.muted", { role: "status" }), h(".people"), h(".more")];
  const toolbar = h(".toolbar", search, total);
  let latest = 0;

  async function load(pageToken = "") {
    const [ticket, query] = [++latest, search.value];
    const page = await call("Gallery/ListPeople", { query, pageToken, pageSize: PAGE });
    const { portraits } = await call("Console/GetPortraits", { personIds: page.people.map((each) => each.personId) });
    if (ticket !== latest) return;
    const cards = page.people.map((person) => card(person, imageUrl(portraits[person.personId] ?? "")));
    fill(list, pageToken && [...list.children], cards);
    if (pageToken) cards[0]?.focus();
    toolbar.hidden = !page.total && !query;
    fill(total, count(page.total, "person", "people"));
    fill(more, page.nextPageToken && button("Show more", () => load(page.nextPageToken)), !page.total && nobody(query));
  }

  function card(person, portrait) {
    const open = async () => (await showPerson(person, portrait)) && load();
    const until = person.expires > 0 && ` · until ${new Date(person.expires * 1000).toLocaleDateString()}`;
    const parts = [
      h("img", { src: portrait, alt: "" }),
      h("bdi", person.name),
      h("small", count(person.samples, "photo"), until),
    ];
    return button(parts, open, "person");
  }

  const add = async (files) => (await addPhotos(files)) && load();
  search.oninput = afterTyping(load);
  acceptDrops(signal, add);
  const [found] = await Promise.all([findings(signal), load()]);
  return [
    heading(
      "People",
      "Drop photos or folders anywhere here. One photo of a person is enough.",
      picker("Add a folder", add, { webkitdirectory: true }),
      picker("Add photos", add, { multiple: true }, "primary"),
    ),
    ...found,
    toolbar,
    list,
    more,
  ];
}

function nobody(query) {
  if (query) return empty("people", "No name matches", h("p", "Try fewer letters."));
  return empty(
    "people",
    "Nobody is enrolled yet",
    h("p", "FaceQuorum knows only the people you add. Drop in a photo, or a folder with a subfolder for each person."),
    h("a.button", { href: "#enrol" }, "Or enrol with the camera"),
  );
}
