// What every view uses. Text is only ever set as text.
import { inWords, labelOf } from "./problems.js";
import { Seesay } from "./seesay.js";

const REQUEST_TIMEOUT_MS = 90_000; // a digest or a search may wait for a model
const SAVING_MS = 60_000;

export const seesay = new Seesay(new URL(".", location).href, { timeout_ms: REQUEST_TIMEOUT_MS });
export const caller = { role: undefined };
export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const api = (method, path, options) => seesay.request(method, `/v1/${path}`, options);
export const streamPath = (name) => `streams/${encodeURIComponent(name)}`;
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** What this browser keeps across reloads. Several services may share an origin, under different paths. */
export const recall = (name) => JSON.parse(localStorage.getItem(location.pathname + name));
export const keep = (name, value) => localStorage.setItem(location.pathname + name, JSON.stringify(value));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showProblem(text) {
  const inDialog = [...document.querySelectorAll("dialog[open] .banner")].at(-1);
  Object.assign(inDialog ?? byId("problem"), { textContent: text ?? "", hidden: !text });
  if (text) inDialog?.scrollIntoView({ block: "nearest" });
}

/** A handler whose failure is shown. Its button or form does nothing more until it is done. */
export const attempt = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  const control = ["click", "submit"].includes(event?.type) ? event.currentTarget : undefined;
  if (control?.ariaBusy) return;
  control?.setAttribute("aria-busy", "true");
  showProblem();
  try {
    await action(event);
  } catch (error) {
    showProblem(inWords(error, control?.closest("form")));
  } finally {
    control?.removeAttribute("aria-busy");
  }
};

export const button = (text, action, properties) =>
  element("button", { type: "button", onclick: attempt(action), ...properties }, text);

export const item = (title, detail, ...others) =>
  element("li", {}, element("div", {}, title, element("small", {}, detail)), ...others);

export function openDialog(id) {
  if (!byId(id).open) byId(id).showModal();
  showProblem();
}

/** A plain link would leave the dashboard for a page of JSON if the service refused. */
export async function download(path, query, name) {
  const file = await seesay.file(`/v1/${path}`, query);
  const href = URL.createObjectURL(file);
  element("a", { href, download: name ?? file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

export function timeOf(text) {
  const time = new Date(text);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

export const clockTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

const onEvery = (type, listener) => document.addEventListener(type, listener, { capture: true });

// A double click is one click, even if the first is done with before the second lands.
onEvery("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
});

// A browser cannot point at a field that is folded away.
onEvery("invalid", ({ target }) => {
  target.closest("details")?.setAttribute("open", "");
  if (target !== target.form.querySelector(":invalid:not(fieldset)")) return;
  const advice = target.validity.patternMismatch ? target.title : target.validationMessage;
  showProblem(`${labelOf(target)}: ${advice}`);
});

for (const field of document.querySelectorAll("[data-is-name]")) {
  field.pattern = String.raw`\s*[\p{L}\p{M}\p{N}_][\p{L}\p{M}\p{N}_ .\-]*`;
  field.title = "Use letters and digits. After the first there may be spaces, dots and dashes.";
}
for (const closer of document.querySelectorAll("[data-closes]")) closer.onclick = () => closer.closest("dialog").close();
