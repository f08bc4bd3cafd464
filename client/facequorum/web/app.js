// Signing in, and moving between the pages.

import { call, Refusal, session } from "./lib/api.js";
import { button, empty, field, fill, form, h, icon, submit } from "./lib/dom.js";
import audit from "./pages/audit.js";
import cameras from "./pages/cameras.js";
import checkIn from "./pages/checkin.js";
import decisions from "./pages/decisions.js";
import device from "./pages/device.js";
import enrol from "./pages/enrol.js";
import experts from "./pages/experts.js";
import keys from "./pages/keys.js";
import people from "./pages/people.js";
import tryPhoto from "./pages/try.js";

// A page is given a signal that fires when the user leaves it, and gives its content.
const PAGES = {
  people: ["People", "people", people],
  try: ["Try a photo", "photo", tryPhoto],
  decisions: ["Decisions", "list", decisions],
  checkin: ["Check in", "scan", checkIn],
  enrol: ["Enrol", "add", enrol],
  cameras: ["Cameras", "camera", cameras],
  experts: ["Experts", "pulse", experts],
  keys: ["Keys", "key", keys],
  audit: ["Audit log", "log", audit],
  device: ["This device", "phone", device],
};
const MENUS = {
  ROLE_DEVICE: ["checkin", "device"],
  ROLE_ENROLLER: ["checkin", "enrol", "device"],
  ROLE_ADMIN: Object.keys(PAGES).filter((name) => name !== "device"),
};
const SECRET = /#(code|key)=(.*)/;

const root = document.getElementById("app");
let leaving = new AbortController();

/** Ends the present page, and gives the next one's signal. */
function leave() {
  leaving.abort();
  fill(document.getElementById("toasts"));
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return (leaving = new AbortController()).signal;
}

async function showPage() {
  const signal = leave();
  const menu = MENUS[session.status.role];
  const current = menu.find((name) => `#${name}` === location.hash) ?? menu[0];
  const [title, , build] = PAGES[current];
  const main = h("main", { tabIndex: -1 });
  const isFirst = !root.querySelector("nav");
  document.title = `${title} · FaceQuorum`;
  fill(root, navigation(menu, current), main);
  scrollTo(0, 0);
  if (!isFirst) main.focus({ preventScroll: true });
  try {
    fill(main, await build(signal));
  } catch (error) {
    fill(main, empty("maybe", "This page did not load", h("p", error.message), button("Try again", showPage)));
    if (!error.code) throw error;
  }
}

function navigation(menu, current) {
  const links = menu.map((name) => {
    const [title, symbol] = PAGES[name];
    return h("a", { href: `#${name}`, "aria-current": name === current ? "page" : "false" }, icon(symbol), title);
  });
  const signOut = () => call("Console/SignOut").finally(() => session.onEnded(""));
  const more = button(
    [icon("more"), "More"],
    () => (more.ariaExpanded = String(nav.classList.toggle("open"))),
    "unfold",
  );
  more.ariaExpanded = "false";
  const nav = h(
    "nav",
    h(".brand", h("img", { src: "icon.svg", alt: "" }), "FaceQuorum"),
    links.slice(0, 4),
    session.isAdmin && [more, h(".rest", links.slice(4), button([icon("no"), "Sign out"], signOut))],
  );
  return nav;
}

function showWelcome(problem, retry) {
  leave();
  session.status = null;
  document.title = "Sign in · FaceQuorum";
  const secret = h("input", { type: "password", required: true, autocomplete: "off" });
  const enter = () => signIn(secret.value.trim()).then(showPage);
  const ways = [
    h("p", "On the server's computer, run this and open the link that it prints:"),
    h("code.secret", "facequorum console"),
    h("p", "On a phone, scan the code that the console shows under Keys › Pair a phone."),
    form(enter, field("Or paste a link or a key", secret), submit("Sign in")),
  ];
  const logo = h("img", { src: "icon.svg", alt: "", width: 56, height: 56 });
  const rest = retry ? button("Try again", start, "primary") : ways;
  fill(
    root,
    h("main.welcome.stack", logo, h("h1", "FaceQuorum"), problem && h("p.error", { role: "alert" }, problem), rest),
  );
}

/** From a link or a token. An admin's token is traded for a session, so that the browser never keeps it. */
async function signIn(text) {
  let [, kind, token] = text.match(SECRET) ?? [, "key", text];
  if (!/^[ -~]+$/.test(token)) throw new Refusal("UNAUTHENTICATED", "That is not a link or a key from this server.");
  if (kind === "code" || (await call("Status/GetStatus", {}, { token })).role === "ROLE_ADMIN") {
    ({ token } = await call("Console/SignIn", {}, { token }));
  }
  session.status = await call("Status/GetStatus", {}, { token });
  session.token = token;
}

async function start() {
  const link = location.hash.match(SECRET);
  let problem = "";
  if (link) {
    history.replaceState(null, "", location.pathname);
    try {
      await signIn(link[0]);
    } catch (error) {
      const spent =
        link[1] === "code" ? "That link has been used, or has expired." : "That pairing code has been revoked.";
      problem = error.code === "UNAUTHENTICATED" ? spent : error.message;
    }
  }
  if (!session.token) return showWelcome(problem);
  try {
    session.status ??= await call("Status/GetStatus");
  } catch (error) {
    return error.code === "UNAUTHENTICATED" ? session.onEnded(problem || undefined) : showWelcome(error.message, true);
  }
  await showPage();
}

session.onEnded = (problem = "You have been signed out: the session ended, or the key was revoked.") => {
  session.token = "";
  showWelcome(problem);
};
addEventListener("hashchange", start);
start();
