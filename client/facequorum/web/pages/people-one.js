// One person: rename, add photos, export, forget.

import { call } from "../lib/api.js";
import { actions, button, confirmation, count, dialog, field, form, h, submit, toast } from "../lib/dom.js";
import { expiryField, nameInput } from "../lib/fields.js";
import { picker } from "../lib/files.js";
import { addPhotos } from "./people-add.js";

/** Gives whether the person was changed. */
export function showPerson(person, portrait) {
  const name = nameInput({ value: person.name, autofocus: matchMedia("(hover)").matches });
  const [consent, expiry] = [h("input", { value: person.consent }), expiryField(person.expires)];
  return dialog(person.name, (close) => {
    async function save() {
      const changes = { newName: name.value, ...expiry.changes() };
      if (consent.value !== person.consent) changes.consent = consent.value;
      await call("Gallery/UpdatePerson", { name: person.name, ...changes });
      toast("Saved.");
      close(true);
    }

    async function forget() {
      const text =
        "Their name, photos and templates are erased, and recent decisions no longer name them. This cannot be undone.";
      if (!(await confirmation(`Forget ${person.name}?`, text, "Forget"))) return;
      await call("Gallery/Forget", { name: person.name });
      toast(`${person.name} is forgotten.`);
      close(true);
    }

    async function download() {
      const data = JSON.stringify(await call("Gallery/ExportPerson", { name: person.name }), null, 2);
      const href = URL.createObjectURL(new Blob([data], { type: "application/json" }));
      h("a", { href, download: `${person.name}.json` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60e3);
    }

    const add = async (files) => (await addPhotos(files, person.name)) && close(true);
    const tools = h(".row", picker("Add photos", add, { multiple: true }), button("Export", download));
    return [
      h(
        ".profile",
        h("img", { src: portrait, alt: "" }),
        h(".stack", h("p.muted", count(person.samples, "photo")), tools),
      ),
      form(
        save,
        field("Name", name),
        field("Consent", consent),
        expiry.element,
        actions(button("Forget…", forget, "warning"), submit("Save")),
      ),
    ];
  });
}
