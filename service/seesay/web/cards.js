// An event or an alert with its key frame, and the dialog in which a caption is corrected.
import { api, attempt, byId, caller, element, openDialog, seesay, timeOf } from "./elements.js";

const WORDED_BY = { person: "corrected", memory: "as taught", model: "larger model" };
const UNEXAMINED = "Seesay was overloaded or interrupted, and does not know what happened here.";

function card({ picture, text, detail, className = "", onclick }) {
  const words = element("span", {}, element("span", { className: "text" }, text), element("small", {}, detail));
  const image = element("img", { src: picture, alt: "", loading: "lazy" });
  return element("li", { className }, element("button", { type: "button", onclick: attempt(onclick) }, image, words));
}

export function eventCard(event) {
  const length = `${Math.round(event.end_s - event.start_s)} s`;
  const from = event.clip_id ? [event.source, `at ${Math.floor(event.start_s)} s`] : [event.stream, timeOf(event.start_time), length];
  const isUnexamined = event.examined === false;
  const made = card({
    picture: seesay.keyFrameUrl(event.event_id),
    text: event.text || "No caption.",
    detail: [...from, isUnexamined && "not examined", WORDED_BY[event.worded_by]].filter(Boolean).join(" · "),
    className: isUnexamined ? "unexamined" : "",
    onclick: () => (event.clip_id ? dispatchEvent(new CustomEvent("open-clip", { detail: event })) : openEvent(event.event_id)),
  });
  return Object.assign(made, { event });
}

export function alertCard(alert) {
  const picture = seesay.address(`/v1/alerts/${alert.alert_id}/picture`);
  const detail = [alert.stream, timeOf(alert.time), alert.text].filter(Boolean).join(" · ");
  const onclick = () => show(`${alert.stream} · ${timeOf(alert.time)}`, picture, alert, `The rule: ${alert.phrase}`);
  return card({ picture, text: `Alert: ${alert.phrase}`, detail, className: "alert", onclick });
}

export function reword({ event_id, text, worded_by }) {
  for (const row of document.querySelectorAll(".rows > li, .cards > li")) {
    if (row.event?.event_id !== event_id) continue;
    row.querySelector(".text").replaceWith(element("span", { className: "text" }, text));
    row.querySelector("small").replaceWith(eventCard({ ...row.event, worded_by }).querySelector("small"));
  }
}

function show(title, picture, { text, tags, counts }, about, correct) {
  const form = byId("correction");
  byId("event-title").textContent = title;
  byId("event-picture").src = picture;
  byId("event-about").textContent = about;
  byId("event-tags").replaceChildren(
    ...tags.map(({ name, score }) => element("li", {}, `${name} `, element("span", {}, `${Math.round(100 * score)}%`))),
    ...Object.entries(counts).map(([kind, count]) => element("li", { className: "count" }, `${kind} × ${count}`)),
  );
  Object.assign(form.elements.text, { value: text, readOnly: !correct });
  form.querySelector(".primary").hidden = !correct;
  form.onsubmit = attempt(async () => {
    await correct?.(form.elements.text.value);
    byId("event-dialog").close();
  });
  openDialog("event-dialog");
}

async function openEvent(id) {
  const event = await api("GET", `events/${id}`);
  const wording = event.text === event.original_text ? `Confidence ${event.confidence}.` : `In Seesay's words: ${event.original_text}`;
  const about = event.examined ? wording : UNEXAMINED;
  const correct = async (text) => reword(await api("PATCH", `events/${id}`, { body: { text } }));
  const title = `${event.stream} · ${timeOf(event.start_time)}`;
  show(title, seesay.keyFrameUrl(id), event, about, caller.role === "admin" && correct || undefined);
}
