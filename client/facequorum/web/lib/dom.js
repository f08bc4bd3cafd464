// Building pages. Strings only ever become text nodes, and the content security policy refuses markup from scripts.

/** `h("p.muted", {title: "..."}, "text")`. Names with a dash, and a few others, are attributes; the rest, properties. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.className = classes.filter(Boolean).join(" ");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else if (/-|^(role|list)$/.test(name)) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

/** Replaces an element's children. Whatever is false, null or empty is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const ICONS = {
  scan: "M4 8V5h4M16 5h4v3M20 16v3h-4M8 19H4v-3M9.5 10v1M14.5 10v1M9.5 14.5q2.5 2 5 0",
  add: "M10 11a3.5 3.5 0 1 0 0-7a3.5 3.5 0 0 0 0 7M3 20q0-6 7-6q2 0 3.5 .6M18 14v6M15 17h6",
  people: "M9 11a3.5 3.5 0 1 0 0-7a3.5 3.5 0 0 0 0 7M2.5 20q0-6 6.5-6t6.5 6M16 4.5q4 3 0 6M18 14.5q3.5 1 3.5 5.5",
  photo: "M4 5h16v14H4zM4 16l5-5l4 4l2-2l5 5M15.5 9h.01",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01",
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  pulse: "M3 12h4l3-7l4 14l3-7h4",
  key: "M8 19a4 4 0 1 0 0-8a4 4 0 0 0 0 8M11 12l9-8M16 7.5l3 3",
  log: "M6 3h9l4 4v14H6zM9.5 12h6M9.5 16h6",
  phone: "M7 3h10v18H7zM11 17.5h2",
  more: "M4 7h16M4 12h16M4 17h16",
  flip: "M4 10a8 8 0 0 1 15-2M19 4v4h-4M20 14a8 8 0 0 1-15 2M5 20v-4h4",
  yes: "M5 12.5l4.5 4.5l9.5-10",
  no: "M6 6l12 12M18 6l-12 12",
  maybe: "M12 5v9M12 19h.01",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function toast(text, tone = "") {
  const note = h(`.toast.${tone}`, text);
  document.getElementById("toasts").replaceChildren(note);
  setTimeout(() => note.remove(), tone ? 8000 : 4000);
}

/** Shows an error where the user is looking: in the open dialog, if there is one. */
export function complain(error) {
  const place = [...document.querySelectorAll("dialog[open] > .error")].at(-1);
  place ? fill(place, error.message) : toast(error.message, "bad");
  if (!error.code) console.error(error);
}

/** An event handler that shows its errors, and ignores its element until it is done. Focus stays where it is. */
export function busy(work) {
  return async (event) => {
    const element = event.currentTarget;
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    element.closest("dialog")?.querySelector(":scope > .error").replaceChildren();
    try {
      await work(event);
    } catch (error) {
      complain(error);
    } finally {
      element.ariaBusy = null;
    }
  };
}

export const button = (label, work, kind = "") => h(`button.${kind}`, { type: "button", onclick: busy(work) }, label);
export const form = (work, ...children) => h("form.stack", { onsubmit: busy(work) }, children);
export const submit = (label, kind = "primary") => h(`button.${kind}`, label);
export const field = (label, input, hint) => h(".field", h("label", h("span", label), input), hint && h("small", hint));
export const actions = (...buttons) => h(".actions", buttons);
export const heading = (title, text, ...buttons) => h("header", h("", h("h1", title), h("p", text)), actions(buttons));
export const empty = (name, title, ...rest) => h(".empty", icon(name), h("h2", title), rest);

export function table(headings, rows) {
  const body = rows.map(([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((c) => h("td", c)),
    ),
  );
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((text) => h("th", { scope: "col" }, text)),
      ),
    ),
    h("tbody", body),
  );
}

/** A bar with its figure. `share` is from 0 to 1. */
export function bar(share, text = percent(share), kind = "") {
  return h(`.bar.${kind}`, h("i", h("b", { style: { width: percent(Math.min(share, 1)) } })), h("span", text));
}

/** Opens a dialog. `build` is given `close`, and the promise gives what that is called with. */
export function dialog(title, build) {
  return new Promise((resolve) => {
    let result;
    const close = (value) => {
      result = value;
      element.close();
    };
    const dismiss = h("button.quiet", { "aria-label": "Close", onclick: () => close() }, icon("no"));
    const parts = [h(".stack", build(close)), h("p.error", { role: "alert" }), dismiss];
    const element = h("dialog", { "aria-label": title }, h("h2", title), parts);
    element.onclose = () => {
      element.remove();
      resolve(result);
    };
    document.body.append(element);
    element.showModal();
  });
}

/** Gives whether the user agreed. */
export function confirmation(title, text, label, kind = "danger") {
  return dialog(title, (close) => [
    h("p", text),
    actions(
      button("Cancel", () => close(false)),
      button(label, () => close(true), kind),
    ),
  ]);
}

/** Runs `work` every few seconds while the page is shown. A failure is told once, until it works again. */
export async function every(seconds, signal, work) {
  let failing = false;
  while (!(await sleep(seconds), signal.aborted)) {
    if (document.hidden) continue;
    try {
      await work();
      failing = false;
    } catch (error) {
      if (!failing && !signal.aborted) complain(error);
      failing = true;
    }
  }
}

/** An input handler that waits for a pause in the typing. */
export function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => work().catch(complain), 150);
  };
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;
export const cameraName = (name) => name || "Unnamed camera";

/** A Unix time: today's as a time, and others with their date. */
export function when(time) {
  const moment = new Date(time * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}
