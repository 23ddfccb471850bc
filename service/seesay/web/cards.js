// An event or an alert in a list, with its key frame.
import { addressOf, go, goOver } from "./addresses.js";
import { dotted, element, seesay, timeOf } from "./elements.js";

const WORDED_BY = { person: "corrected", memory: "as taught", model: "larger model" };

export const alertPictureUrl = ({ alert_id }) => seesay.address(`/v1/alerts/${alert_id}/picture`);
export const showAlert = (alert) => goOver(alert.event_id ? `#event/${alert.event_id}` : `#alert/${alert.alert_id}`, alert);

function card({ picture, text, detail, className = "", onclick }) {
  const words = element("span", {}, element("span", { className: "text" }, text), element("small", {}, detail));
  const image = element("img", { src: picture, alt: "", loading: "lazy", onerror: () => image.removeAttribute("src") });
  return element("li", { className }, element("button", { type: "button", onclick }, image, words));
}

export function eventCard(event) {
  const length = `${Math.round(event.end_s - event.start_s)} s`;
  const from = event.clip_id ? [event.source, `at ${Math.floor(event.start_s)} s`] : [event.stream, timeOf(event.start_time), length];
  const isUnexamined = event.examined === false;
  const made = card({
    picture: seesay.keyFrameUrl(event.event_id),
    text: event.text || "No caption.",
    detail: dotted(...from, isUnexamined && "not examined", WORDED_BY[event.worded_by]),
    className: isUnexamined ? "unexamined" : "",
    onclick: () => (event.clip_id ? go(addressOf(`clips/${event.clip_id}`, { t: `${event.start_s}` })) : goOver(`#event/${event.event_id}`)),
  });
  return Object.assign(made, { event });
}

export function alertCard(alert) {
  const detail = dotted(alert.stream, timeOf(alert.time), alert.text);
  return card({ picture: alertPictureUrl(alert), text: `Alert: ${alert.phrase}`, detail, className: "alert", onclick: () => showAlert(alert) });
}

export function reword({ event_id, text, worded_by }) {
  for (const row of document.querySelectorAll(".rows > li, .cards > li")) {
    if (row.event?.event_id !== event_id) continue;
    row.querySelector(".text").replaceWith(element("span", { className: "text" }, text));
    row.querySelector("small").replaceWith(eventCard({ ...row.event, worded_by }).querySelector("small"));
  }
}
