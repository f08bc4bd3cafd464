// Telling the server whether a decision was right.

import { call } from "./api.js";
import { actions, button, dialog, fill, form, h, icon, submit } from "./dom.js";
import { personField } from "./fields.js";

/**
 * Buttons for right and wrong, and then what was said.
 * `claim` is the name claimed, in a verification. `said` is an earlier answer: a name, or "" for nobody enrolled.
 */
export function feedback(decision, { claim, said } = {}) {
  const element = h(".feedback");
  const tell = async (name) => {
    await call("Recognition/Feedback", { decisionId: decision.decisionId, ...(name ? { name } : { stranger: true }) });
    return name;
  };
  // An answer that the button implies is sent at once. Where it implies none, the user is asked.
  const answering = (name) => async () => {
    const told = await (name === undefined ? askWho(tell) : tell(name));
    if (told !== undefined) show(told).querySelector("button").focus();
  };
  const show = (name) => {
    const words = name ? ["It was ", h("bdi", name)] : "It was nobody enrolled";
    return fill(element, h("span.said", icon("yes"), h("span", words)), button("Change", answering(), "quiet"));
  };
  if (said !== undefined) return show(said);
  const judged = decision.reason === "REASON_UNKNOWN" && claim === undefined;
  const right = decision.person ? decision.person.name : judged ? "" : undefined;
  const wrong = (!decision.person && claim) || undefined;
  if (!decision.person && decision.reason !== "REASON_UNKNOWN") return fill(element, button("Say who", answering()));
  return fill(
    element,
    button([icon("yes"), "Right"], answering(right)),
    button([icon("no"), "Wrong"], answering(wrong)),
  );
}

function askWho(tell) {
  const person = personField("Their enrolled name");
  return dialog("Who was it?", (close) =>
    form(
      async () => close(await tell(person.input.value.trim() || " ")),
      person.element,
      actions(
        button("Nobody enrolled", async () => close(await tell(""))),
        submit("Save"),
      ),
    ),
  );
}
