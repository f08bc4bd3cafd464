// A paired phone's own page.

import { session } from "../lib/api.js";
import { button, confirmation, h, heading } from "../lib/dom.js";
import { copyButton, ROLES } from "./keys.js";

export default function device() {
  const unpair = async () => {
    const text = "To use it again, it will need a new pairing code. Revoke its key in the console too.";
    if (await confirmation("Unpair this device?", text, "Unpair")) session.onEnded("");
  };
  return [
    heading("This device", ""),
    h(
      ".stack",
      h(
        ".card.stack",
        h("h2", h("bdi", session.status.keyName)),
        h("p", `It may: ${ROLES[session.status.role].toLowerCase()}.`),
        h(".row", button("Unpair…", unpair, "warning")),
      ),
      h(
        ".card.stack",
        h("h2", "Put it on the home screen"),
        h(
          "p",
          "In the browser's menu, choose Install, or Add to Home Screen. If the installed app asks for a key, copy this one and paste it there.",
        ),
        h(
          ".row",
          copyButton("Copy the key", () => session.token),
        ),
      ),
    ),
  ];
}
