// The dialog in which an event or an alert is replayed, and a caption is corrected.
import { alertPictureUrl, reword } from "./cards.js";
import { persist } from "./connection.js";
import { api, attempt, byId, caller, dotted, element, openDialog, pause, seesay, timeOf } from "./elements.js";
import { showReplay, stopReplay } from "./replay.js";

const INTERVAL_MS = 1500;
const ALERTS_SEARCHED = 1000;
const UNEXAMINED = "Seesay was overloaded or interrupted, and does not know what happened here.";

const dialog = byId("event-dialog");
const form = byId("correction");
const caption = form.elements.text;
let opening;
let corrected;

const oneLine = (text) => text.trim().replace(/\s+/g, " ");
const isChanged = () => Boolean(corrected) && ![oneLine(corrected.text), ""].includes(oneLine(caption.value));
const orNothing = (path) => persist(() => api("GET", path)).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
const findAlert = async (isIt) => (await api("GET", "alerts", { query: { limit: ALERTS_SEARCHED } })).alerts.find(isIt);

function describe({ stream, time, text = "", tags = [], counts = {} }, about, correctable) {
  corrected = correctable;
  byId("event-title").textContent = dotted(stream, time && timeOf(time)) || "Event";
  byId("event-about").textContent = about;
  byId("event-tags").replaceChildren(
    ...tags.map(({ name, score }) => element("li", {}, `${name} `, element("span", {}, `${Math.round(100 * score)}%`))),
    ...Object.entries(counts).map(([kind, count]) => element("li", { className: "count" }, `${kind} × ${count}`)),
  );
  Object.assign(caption, { value: text, readOnly: !correctable });
  caption.parentElement.hidden = !text && !correctable;
  Object.assign(byId("correct"), { hidden: !correctable, disabled: true });
}

function describeEnded(event, rule) {
  const wording = event.text === event.original_text ? `Confidence ${event.confidence}.` : `In Seesay's words: ${event.original_text}`;
  describe({ ...event, time: event.start_time }, dotted(rule, event.examined ? wording : UNEXAMINED), caller.role === "admin" && event);
}

function open(picture, alert) {
  const rule = alert ? `The rule: ${alert.phrase}` : "";
  showReplay();
  describe(alert ?? {}, rule);
  Object.assign(byId("event-picture"), { src: picture, onerror: ({ target }) => target.removeAttribute("src") });
  openDialog("event-dialog");
  return (opening = { rule });
}

/** An alert's link can be followed before its event has ended, so both the event and its video are waited for. */
export async function openEvent(id, alert) {
  const opened = open(alert ? alertPictureUrl(alert) : seesay.keyFrameUrl(id), alert);
  for (let event; opening === opened; await pause(INTERVAL_MS)) {
    const [ended, replay] = await Promise.all([event ?? orNothing(`events/${id}`), orNothing(`events/${id}/replay`)]);
    if (opening !== opened) return;
    if (!ended && !replay) {
      if (alert) return showReplay(id, { state: "none" });
      const spoken = await findAlert(({ event_id }) => event_id === id); // its id is an utterance's
      if (opening !== opened) return;
      if (spoken) return open(alertPictureUrl(spoken), spoken);
      throw new Error("There is no such event. It may have been removed, or be from a camera that you cannot see.");
    }
    if (!ended) describe(alert ?? { stream: replay.stream, text: replay.frames.at(-1)?.text }, dotted(opened.rule, "It is still going on."));
    else if (!event) describeEnded((event = ended), opened.rule);
    showReplay(id, replay);
    if (event && replay?.state !== "recording") return;
  }
}

/** For one that has no event, such as an absence or an offline camera. */
export async function openAlert(id, alert) {
  alert ??= await findAlert(({ alert_id }) => alert_id === id);
  if (!alert) throw new Error("There is no such alert. It may have been removed.");
  open(alertPictureUrl(alert), alert);
}

dialog.addEventListener("close", () => dialog.open || stopReplay((opening = undefined)));
caption.oninput = () => (byId("correct").disabled = !isChanged());
caption.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
};
form.onsubmit = attempt(async () => {
  if (!isChanged()) return;
  reword(await api("PATCH", `events/${corrected.event_id}`, { body: { text: caption.value } }));
  dialog.close();
});
