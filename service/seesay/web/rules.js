// Rules, and the dialog in which one is written, read back as it was understood, and tried on history.
import { eventCard } from "./cards.js";
import { api, attempt, button, byId, counted, dotted, element, item, openDialog, timeZone } from "./elements.js";
import { listNotifiers, tester } from "./notifiers.js";
import { CameraPicker, checkbox, knownStreams, offer, ticked, zoneNames } from "./pickers.js";
import { inWords } from "./problems.js";
import { utteranceRow } from "./speech.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/** What a phrase can imply, and each one's value when nothing is said. */
const CONDITIONS = { zone: null, min_duration_s: 0, min_count: 1, absent: false, offline: false, spoken: false };
const TYPING_MS = 300;

const form = byId("rule");
const fields = form.elements;
const cameras = new CameraPicker(fields.cameras);
/** The conditions that the user has set. The others follow the phrase, and so go when their words do. */
let setByHand;
let zones;
let typing;

function valueOf({ type, checked, value }) {
  return type === "checkbox" ? checked : type === "number" ? (value ? Number(value) : undefined) : value || null;
}

function fillIn(values) {
  for (const [name, value] of Object.entries(values)) {
    if (name === "zone") offer(fields.zone, zones, value ?? "");
    else fields[name][fields[name].type === "checkbox" ? "checked" : "value"] = value;
  }
}

function rule() {
  const read = (...names) => Object.fromEntries(names.map((name) => [name, valueOf(fields[name])]));
  return {
    ...read("cooldown_s", "second_opinion", ...setByHand),
    phrase: fields.phrase.value,
    streams: cameras.chosen,
    notify: ticked(fields.notify),
    hours: fields.has_hours.checked ? { ...read("start", "end", "time_zone"), days: ticked(fields.days) } : null,
  };
}

async function understand() {
  const asked = typing;
  const body = { ...rule(), hours: null }; // half-typed hours are no fault of the phrase
  const answer = body.phrase.trim() ? await api("POST", "rules/understand", { body }).catch((error) => ({ error })) : {};
  if (asked !== typing) return;
  for (const [name, unsaid] of Object.entries(CONDITIONS)) {
    const isBeingTyped = fields[name].type === "number" && fields[name] === document.activeElement && setByHand.has(name);
    if (isBeingTyped) continue;
    if (name in answer && answer[name] !== body[name]) setByHand.delete(name); // where they differ, the phrase holds
    if (!setByHand.has(name)) fillIn({ [name]: answer[name] ?? unsaid });
  }
  byId("understood").textContent = answer.error ? inWords(answer.error, form) : (answer.understood ?? "");
  byId("understood").classList.toggle("trouble", Boolean(answer.error));
}

function onInput({ target }) {
  if (target.name in CONDITIONS) setByHand.add(target.name);
  fields.hours.hidden = fields.hours.disabled = !fields.has_hours.checked;
  for (const id of ["tried", "trial"]) byId(id).replaceChildren();
  clearTimeout(typing);
  typing = setTimeout(understand, TYPING_MS);
}

function readyRule({ name, phrase }) {
  return button(name, () => {
    fields.phrase.value = phrase;
    setByHand.clear();
    onInput({ target: fields.phrase });
  });
}

async function edit(saved) {
  const { id, phrase = "", streams = [], notify = [], hours, cooldown_s = 60, second_opinion = false } = saved;
  const [known, notifiers, ready, implied] = await Promise.all([
    knownStreams(),
    listNotifiers(),
    id ? { rules: [] } : api("GET", "rules/ready"),
    id ? api("POST", "rules/understand", { body: { phrase, streams } }).catch(() => CONDITIONS) : {},
  ]);
  const { days = DAYS, ...times } = hours ?? {};
  const conditions = Object.keys(CONDITIONS);
  zones = zoneNames(known);
  setByHand = new Set(conditions.filter((name) => saved[name] !== implied[name]));
  form.reset();
  fillIn(Object.fromEntries(conditions.map((name) => [name, saved[name] ?? CONDITIONS[name]])));
  fillIn({ phrase, cooldown_s, second_opinion, has_hours: Boolean(hours), ...times });
  cameras.offer(known, streams);
  byId("days").replaceChildren(...DAYS.map((day) => checkbox(day, day, days.includes(day))));
  byId("notify").replaceChildren(...notifiers.map((one) => element("li", {}, checkbox(one.id, one.name, notify.includes(one.id)), ...tester(one))));
  byId("ready-rules").replaceChildren(...ready.rules.map(readyRule));
  byId("rule-title").textContent = id ? "Edit the rule" : "Add a rule";
  byId("understood").textContent = "";
  form.onsubmit = attempt(async () => {
    if (!(await cameras.isConfirmed("Save the rule all the same?"))) return;
    await api(id ? "PUT" : "POST", id ? `rules/${id}` : "rules", { body: rule() });
    byId("rule-dialog").close();
    await showRules();
  });
  onInput({ target: fields.phrase });
  openDialog("rule-dialog");
}

function ruleItem(saved, notifiers) {
  const { id, phrase, understood, streams, hours, cooldown_s, second_opinion, notify } = saved;
  const days = hours?.days.length < DAYS.length ? ` on ${hours.days.join(", ")}` : "";
  const when = hours ? `${hours.start.slice(0, 5)} to ${hours.end.slice(0, 5)}${days}, ${hours.time_zone}` : "always";
  const told = notifiers.filter((one) => notify?.includes(one.id)).map(({ name }) => name).join(", ");
  const remove = () => confirm(`Delete the rule “${phrase}”?`) && api("DELETE", `rules/${id}`).then(showRules);
  const detail = dotted(streams.join(", ") || "All cameras", when, `cool-down ${cooldown_s} s`, second_opinion && "second opinion", told && `notifies ${told}`);
  const row = item(phrase, detail, button("Edit", () => edit(saved)), button("Delete", remove));
  row.querySelector("small").before(element("small", {}, understood ?? ""));
  return row;
}

export async function showRules() {
  const [{ rules }, notifiers] = await Promise.all([api("GET", "rules"), listNotifiers()]);
  byId("rules").replaceChildren(...rules.map((saved) => ruleItem(saved, notifiers)));
}

byId("time-zones").append(...Intl.supportedValuesOf("timeZone").map((value) => element("option", { value })));
fields.time_zone.defaultValue = timeZone;
form.oninput = onInput;
byId("add-rule").onclick = attempt(() => edit({}));
byId("try-rule").onclick = attempt(async () => {
  if (!form.reportValidity()) return;
  const { tried, fired, events, utterances } = await api("POST", "rules/try", { body: rule() });
  byId("tried").textContent = `It would have fired ${counted(fired, "time")} in the last ${counted(tried, fields.spoken.checked ? "utterance" : "event")}.`;
  byId("trial").replaceChildren(...events.map(eventCard), ...utterances.map(utteranceRow));
  byId("tried").scrollIntoView({ block: "nearest" });
});
