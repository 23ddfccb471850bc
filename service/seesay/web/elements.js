// What every view uses. Text is only ever set as text.
import { Seesay } from "./seesay.js";

export const seesay = new Seesay(new URL(".", location).href);
export const caller = { role: undefined };
export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const api = (method, path, options) => seesay.request(method, `/v1/${path}`, options);
export const namesIn = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showProblem(text) {
  const banner = document.querySelector("dialog[open] .banner") ?? byId("problem");
  Object.assign(banner, { textContent: text ?? "", hidden: !text });
}

/** A handler whose failure is shown. */
export const attempt = (action) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  showProblem();
  try {
    await action(event);
  } catch (error) {
    showProblem(error.message);
  }
};

export const button = (text, action, properties) =>
  element("button", { type: "button", onclick: attempt(action), ...properties }, text);

export const item = (title, detail, ...others) =>
  element("li", {}, element("div", {}, title, element("small", {}, detail)), ...others);

export function openDialog(id) {
  byId(id).showModal();
  showProblem();
}

export function timeOf(text) {
  const time = new Date(text);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}
