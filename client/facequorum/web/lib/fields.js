// Inputs that several pages have.

import { call, session } from "./api.js";
import { afterTyping, field, fill, h } from "./dom.js";

let lists = 0;

export const nameInput = (properties) =>
  h("input", { required: true, autocomplete: "off", dir: "auto", ...properties });

/** An enrolled person's name. Only an admin may list people, so only they get suggestions. */
export function personField(label) {
  const suggestions = h("datalist", { id: `people-${++lists}` });
  const input = nameInput({ list: suggestions.id });
  if (session.isAdmin) {
    input.oninput = input.onfocus = afterTyping(async () => {
      const { people } = await call("Gallery/ListPeople", { query: input.value, pageSize: 8 });
      fill(
        suggestions,
        people.map(({ name }) => h("option", { value: name })),
      );
    });
  }
  return { input, element: h("", field(label, input), suggestions) };
}

/** The day on which a person is forgotten. `changes` has `expires` only if the user changed it. */
export function expiryField(expires = 0) {
  const day = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60e3).toISOString().slice(0, 10);
  const before = expires ? day(expires * 1000) : "";
  const input = h("input", { type: "date", value: before, min: [before || "9", day(Date.now() + 86400e3)].sort()[0] });
  return {
    element: field("Forget on", input, "Optional. They are erased as that day begins."),
    changes: () =>
      input.value === before ? {} : { expires: input.value ? new Date(`${input.value}T00:00`) / 1000 : 0 },
  };
}
