// Rules, trying them on history, and the alerts that they raised.
import { alertCard, eventCard } from "./cards.js";
import { api, attempt, button, byId, caller, counted, element, item, namesIn, timeOf, timeZone } from "./elements.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MOST_ALARMS = 3;
const PAGE = 50;

const form = byId("rule");
const fields = form.elements;
let editedId;

function rule() {
  const days = DAYS.filter((day) => fields[day].checked);
  const hours = { start: fields.start.value, end: fields.end.value, time_zone: fields.time_zone.value, days };
  return {
    phrase: fields.phrase.value,
    streams: namesIn(fields.streams.value),
    cooldown_s: fields.cooldown_s.valueAsNumber,
    second_opinion: fields.second_opinion.checked,
    hours: fields.has_hours.checked ? hours : null,
  };
}

function edit({ id, phrase, streams, cooldown_s, hours, second_opinion }) {
  form.reset();
  editedId = id;
  const { days = DAYS, ...times } = hours ?? {};
  const values = { phrase, streams: streams.join(", "), cooldown_s, ...times };
  for (const [name, value] of Object.entries(values)) fields[name].value = value;
  for (const day of DAYS) fields[day].checked = days.includes(day);
  fields.second_opinion.checked = second_opinion;
  fields.has_hours.checked = Boolean(hours);
  byId("hours").hidden = !hours;
  fields.phrase.focus();
}

function ruleItem(saved) {
  const { id, phrase, streams, hours, cooldown_s, second_opinion } = saved;
  const days = hours?.days.length < DAYS.length ? ` on ${hours.days.join(", ")}` : "";
  const when = hours ? `${hours.start.slice(0, 5)} to ${hours.end.slice(0, 5)}${days}, ${hours.time_zone}` : "always";
  const remove = () => confirm(`Delete the rule “${phrase}”?`) && api("DELETE", `rules/${id}`).then(showAlerts);
  const detail = `${streams.join(", ") || "All cameras"} · ${when} · cool-down ${cooldown_s} s${second_opinion ? " · second opinion" : ""}`;
  return item(phrase, detail, button("Edit", () => edit(saved)), button("Delete", remove));
}

async function showFired(before) {
  const { alerts, next_before } = await api("GET", "alerts", { query: { before, limit: PAGE } });
  byId("fired")[before ? "append" : "replaceChildren"](...alerts.map(alertCard));
  Object.assign(byId("older-alerts"), { hidden: !next_before, onclick: attempt(() => showFired(next_before)) });
}

export async function showAlerts() {
  await showFired();
  if (caller.role === "admin") byId("rules").replaceChildren(...(await api("GET", "rules")).rules.map(ruleItem));
}

/** It stays, in every view, until someone has seen it. */
export function raiseAlarm(alert) {
  const alarms = byId("alarms");
  const retitle = () => (document.title = alarms.children.length ? "Alert · Seesay" : "Seesay");
  const dismiss = () => retitle(alarm.remove());
  const text = element("span", {}, element("strong", {}, alert.phrase), ` · ${alert.stream} · ${timeOf(alert.time)}`);
  const alarm = element("p", { className: "banner" }, text, button("Dismiss", dismiss));
  alarms.prepend(alarm);
  alarms.children[MOST_ALARMS]?.remove();
  retitle();
  if (!byId("alerts").hidden) showFired().catch(() => {});
}

const dayBox = (name) => element("label", { className: "check" }, element("input", { type: "checkbox", name, defaultChecked: true }), name);
byId("days").append(...DAYS.map(dayBox));
byId("zone-names").append(...Intl.supportedValuesOf("timeZone").map((value) => element("option", { value })));
fields.time_zone.defaultValue = timeZone;
fields.has_hours.onchange = () => (byId("hours").hidden = !fields.has_hours.checked);
form.onreset = () => {
  editedId = undefined;
  byId("hours").hidden = true;
  for (const id of ["tried", "trial"]) byId(id).replaceChildren();
};
form.onsubmit = attempt(async () => {
  const known = [...byId("stream-names").options].map(({ value }) => value);
  const unknown = rule().streams.filter((name) => !known.includes(name));
  if (unknown.length && !confirm(`No camera is named ${unknown.join(" or ")}. Save the rule all the same?`)) return;
  await api(editedId ? "PUT" : "POST", editedId ? `rules/${editedId}` : "rules", { body: rule() });
  form.reset();
  await showAlerts();
});
byId("try-rule").onclick = attempt(async () => {
  if (!form.reportValidity()) return;
  const { tried, fired, events } = await api("POST", "rules/try", { body: rule() });
  byId("tried").textContent = `It would have fired ${counted(fired, "time")} in the last ${counted(tried, "event")}.`;
  byId("trial").replaceChildren(...events.map(eventCard));
});
