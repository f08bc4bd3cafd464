// Enrolling from files.

import { call, Refusal } from "../lib/api.js";
import { actions, button, count, dialog, field, fill, form, h, submit } from "../lib/dom.js";
import { expiryField, nameInput } from "../lib/fields.js";
import { isUsersOwn, MAX_BYTES, mayBePicture, photo } from "../lib/files.js";

const MOST_SHOWN = 100;
const MOST_IN_A_CALL = 8;
const FATAL = ["UNAVAILABLE", "UNAUTHENTICATED", "STORAGE"];

/** Gives whether anything was enrolled. With `name`, every picture is of that person. */
export async function addPhotos(files, name) {
  const own = files.filter(isUsersOwn);
  const pictures = name ? own.map((each) => ({ ...each, name })) : named(own.filter(mayBePicture));
  const others = own.filter((each) => !mayBePicture(each));
  if (!pictures.length) throw new Refusal("INVALID_REQUEST", "There are no photos there. Use JPEG, PNG, HEIC or WebP.");
  const run = { stopped: false, added: 0 };
  await dialog(`Add ${count(pictures.length, "photo")}`, (close) => {
    const body = h(".stack");
    const start = (chosen, details) => (run.sending = send(chosen, details, run, body, close));
    if (name) start(pictures, {});
    else fill(body, review(pictures, others, start));
    return body;
  });
  run.stopped = true;
  await run.sending;
  return run.added > 0;
}

/** A folder is a person, unless it has subfolders: then each of those is. A loose picture is named after its file. */
function named(files) {
  const parts = files.map(({ path }) => path.split("/"));
  const collections = new Set(parts.filter((path) => path.length > 2).map(([top]) => top));
  return files.map((each, index) => {
    const [first, ...rest] = parts[index].slice(collections.has(parts[index][0]) ? 1 : 0);
    return { ...each, loose: !rest.length, name: rest.length ? first : first.replace(/\.\w+$/, "") };
  });
}

function review(pictures, others, start) {
  const loose = pictures.every((each) => each.loose);
  const names = [...new Set(pictures.map((each) => each.name))];
  const name =
    (loose || names.length === 1) &&
    nameInput({ value: names.length > 1 ? "" : names[0], required: names.length === 1 });
  const [consent, expiry] = [h("input", { placeholder: "Such as: signed the visitors' form" }), expiryField()];
  const begin = () => {
    const details = { ...(consent.value && { consent: consent.value }), ...expiry.changes() };
    return start(
      pictures.map((each) => ({ ...each, name: name.value || each.name })),
      details,
    );
  };
  const some = names.slice(0, 6).join(", ") + (names.length > 6 ? ", …" : "");
  return form(
    begin,
    name
      ? field(
          "Name",
          name,
          names.length > 1 && "If they show different people, leave it empty: each file's name is used.",
        )
      : h("p", `${count(names.length, "person", "people")}, named after their folders: ${some}`),
    others.length > 0 && leftOut(others),
    field("Consent", consent, "Optional. How they agreed, for your records."),
    expiry.element,
    h("small", "Photos under a name that is already enrolled are added to that person."),
    actions(submit("Enrol")),
  );
}

function leftOut(files) {
  const items = files.slice(0, MOST_SHOWN).map(({ path }) => h("li", h("bdi", path)));
  return h("div", h("p", `Left out, as not photos: ${count(files.length, "file")}.`), h("ul.failures", ...items));
}

/** A person's pictures go together, as far as they fit in a call, so that the server checks them against each other. */
function batches(pictures) {
  const people = new Map(pictures.map(({ name }) => [name, []]));
  for (const picture of pictures) {
    const own = people.get(picture.name);
    const last = own.at(-1) ?? [];
    const bytes = [...last, picture].reduce((sum, { file }) => sum + file.size, 0);
    if (last.length && last.length < MOST_IN_A_CALL && bytes <= MAX_BYTES) last.push(picture);
    else own.push([picture]);
  }
  return [...people.values()].flat();
}

/** A result for each of one person's pictures. It fails only if no other call would succeed either. */
async function enrol(pictures, details) {
  const read = await Promise.all(pictures.map(({ file }) => photo(file).then((photo) => ({ photo }), asResult)));
  const samples = read.filter((each) => each.photo);
  const request = { name: pictures[0].name, samples, ...details };
  try {
    const { results } = samples.length ? await call("Gallery/Enroll", request) : {};
    return read.map((each) => (each.photo ? results.shift() : each));
  } catch (error) {
    if (FATAL.includes(error.code)) throw error;
    return read.map((each) => (each.photo ? asResult(error) : each));
  }
}

const asResult = (error) => ({ error });

async function send(pictures, details, run, body, close) {
  const [progress, words, failures] = [
    h("progress", { max: pictures.length, value: 0 }),
    h("p", { role: "status" }),
    h("ul.failures"),
  ];
  const leave = button("Stop", () => close());
  fill(body, progress, words, failures, actions(leave));
  leave.focus();
  const tally = { added: 0, known: 0, refused: 0 };
  const accept = ({ duplicate }) => {
    run.added++;
    tally[duplicate ? "known" : "added"]++;
  };
  const summary = () =>
    [
      `Added ${count(tally.added, "photo")}.`,
      tally.known && `${tally.known} already there.`,
      tally.refused && `${tally.refused} refused.`,
    ]
      .filter(Boolean)
      .join(" ");

  function refuse(picture, { error, forceable }) {
    const force = async () => {
      const [result] = await enrol([picture], { ...details, force: true });
      if (result.error) throw new Refusal(result.error.code, result.error.message);
      accept(result);
      tally.refused--;
      item.remove();
      fill(words, summary());
    };
    const anyway = forceable && button("Enrol anyway", force);
    const item = h("li", h("bdi", picture.path), h("small", error.message), anyway);
    if (++tally.refused <= MOST_SHOWN) failures.append(item);
  }

  for (const batch of batches(pictures)) {
    if (run.stopped) return;
    fill(words, `${progress.value + 1} of ${pictures.length}: `, h("bdi", batch[0].name));
    try {
      const results = await enrol(batch, details);
      results.forEach((result, index) => (result.error ? refuse(batch[index], result) : accept(result)));
    } catch (error) {
      fill(words, `${summary()} ${error.message} Then add the same files again: none is stored twice.`);
      return fill(leave, "Close");
    }
    progress.value += batch.length;
  }
  fill(words, summary(), tally.refused > MOST_SHOWN && ` The first ${MOST_SHOWN} are listed.`);
  fill(leave, "Done").className = "primary";
}
