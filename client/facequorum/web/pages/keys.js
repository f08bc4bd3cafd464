// Keys, and pairing a phone.

import { call, imageUrl } from "../lib/api.js";
import {
  actions,
  button,
  complain,
  confirmation,
  dialog,
  empty,
  field,
  fill,
  form,
  h,
  heading,
  submit,
  table,
  toast,
  when,
} from "../lib/dom.js";
import { nameInput } from "../lib/fields.js";

export const ROLES = { ROLE_DEVICE: "Check in", ROLE_ENROLLER: "Check in and enrol", ROLE_ADMIN: "Everything" };
const MODES = {
  LIVENESS_MODE_UNSPECIFIED: "Not fixed",
  LIVENESS_MODE_OFF: "Off",
  LIVENESS_MODE_REPORT: "Report",
  LIVENESS_MODE_REFUSE: "Refuse",
  LIVENESS_MODE_REQUIRE: "Require",
};

const modeSelect = (chosen, properties = {}) =>
  h(
    "select",
    properties,
    Object.entries(MODES).map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

export default async function keys() {
  const list = h("");

  async function refresh() {
    const { keys } = await call("Key/ListKeys");
    const rows = keys.map(({ name, role, created, livenessMode }) => [
      h("bdi", name),
      ROLES[role],
      modeSelect(livenessMode, {
        "aria-label": `Liveness of ${name}`,
        onchange: ({ target }) => fix(name, target.value).catch((error) => (complain(error), refresh())),
      }),
      when(created),
      button("Revoke…", () => revoke(name), "warning"),
    ]);
    const none = empty(
      "key",
      "No keys yet",
      h("p", "Give each phone and camera a key of its own, so that you can shut out one alone."),
    );
    fill(list, keys.length ? h(".card.keys", table(["Name", "May", "Liveness", "Made", ""], rows)) : none);
  }

  async function fix(name, livenessMode) {
    await call("Key/UpdateKey", { name, livenessMode });
    toast(`${name} is changed.`);
  }

  async function revoke(name) {
    if (!(await confirmation(`Revoke ${name}?`, "The device that has this key is shut out at once.", "Revoke"))) return;
    await call("Key/RevokeKey", { name });
    toast(`${name} is revoked.`);
    await refresh();
  }

  await refresh();
  const buttons = [
    button("New key", () => newKey().then(refresh)),
    button("Pair a phone", () => pair().then(refresh), "primary"),
  ];
  return [
    heading("Keys", "Who may call this server. A device learns the name only of someone it recognises.", buttons),
    list,
  ];
}

/** A form that makes a key, and is then replaced by what `show` makes of its token. */
function keyForm(roles, placeholder, label, show) {
  const name = nameInput({ placeholder });
  const role = h(
    "select",
    roles.map((value) => h("option", { value }, ROLES[value])),
  );
  const mode = modeSelect();
  const hint = "Refuse, the default, gives a photo no name. With Require, a phone asks for turns of the head.";
  const body = h(".stack");
  const create = async () => {
    const { token } = await call("Key/CreateKey", { name: name.value, role: role.value, livenessMode: mode.value });
    fill(body, await show(token))
      .querySelector("button")
      .focus({ preventScroll: true });
  };
  const fields = [field("Name", name), field("It may", role), field("Liveness", mode, hint)];
  return fill(body, form(create, fields, actions(submit(label))));
}

export function copyButton(label, text) {
  return button(label, () => navigator.clipboard.writeText(text()).then(() => toast("Copied.")));
}

function newKey() {
  return dialog("New key", (close) =>
    keyForm(Object.keys(ROLES), "door", "Make the key", (token) => [
      h("p", "Give this to the device as FACEQUORUM_TOKEN. It cannot be shown again."),
      h("code.secret", token),
      actions(
        copyButton("Copy", () => token),
        button("Done", () => close(), "primary"),
      ),
    ]),
  );
}

async function pair() {
  const { phoneAddresses, authorityFingerprint } = await call("Console/GetConsole");
  if (!phoneAddresses.length) {
    return dialog("Let phones in first", () => [
      h(
        "p",
        "The console is open to this computer alone. To reach it from a phone on your network, restart the server with:",
      ),
      h("code.secret", "facequorum serve --web-listen 0.0.0.0:50580"),
      h(
        "p",
        "It then uses HTTPS, which a phone needs for its camera, and makes its own certificate. Come back here to pair.",
      ),
    ]);
  }
  const address = h(
    "select",
    phoneAddresses.map((each) => h("option", each)),
  );
  const qr = async (text, alt) =>
    h("img.qr", { src: imageUrl((await call("Console/DrawQrCode", { text })).image, "png"), alt });

  async function codes(token, close) {
    const link = () => `${address.value}/#key=${token}`;
    const steps = h(".codes");
    const draw = async () =>
      fill(
        steps,
        authorityFingerprint &&
          h(
            ".stack",
            h("h3", "First, trust this server"),
            await qr(`${address.value}/trust.html`, "Code for the certificate"),
            h("small", "Once for each phone. Go past the browser's warning, and check this fingerprint:"),
            h("code.fingerprint", authorityFingerprint.toUpperCase().match(/../g).join(" ")),
          ),
        h(
          ".stack",
          h("h3", authorityFingerprint ? "Then, pair" : "Scan to pair"),
          await qr(link(), "Code for pairing"),
          h("small", "This code holds the phone's key, and cannot be shown again. Show it to nobody else."),
        ),
      );
    address.onchange = () => draw().catch(complain);
    await draw();
    const choice = phoneAddresses.length > 1 && field("Address", address, "If the phone cannot connect, try another.");
    return [
      steps,
      choice,
      actions(
        copyButton("Copy the link", link),
        button("Done", () => close(), "primary"),
      ),
    ];
  }

  return dialog("Pair a phone", (close) =>
    keyForm(["ROLE_DEVICE", "ROLE_ENROLLER"], "Front desk phone", "Show the code", (token) => codes(token, close)),
  );
}
