// The alerts that rules have raised, and the banners that stay in sight until someone has dismissed them.
import { alertCard, showAlert } from "./cards.js";
import { PROMPTLY } from "./connection.js";
import { api, attempt, button, byId, element, keep, recall, timeOf } from "./elements.js";

const PAGE = 50;
const MOST_ALARMS = 100;
const MOST_SHOWN = 3;

let alarms = [];
let listing;

export async function showFired(before) {
  const asked = (listing = {});
  const { alerts, next_before } = await api("GET", "alerts", { query: { before, limit: PAGE } });
  if (asked !== listing) return;
  byId("fired")[before ? "append" : "replaceChildren"](...alerts.map(alertCard));
  Object.assign(byId("older-alerts"), { hidden: !next_before, onclick: attempt(() => showFired(next_before)) });
}

export async function recentAlerts() {
  return (await api("GET", "alerts", { query: { period: "last 24 hours", limit: MOST_ALARMS }, ...PROMPTLY })).alerts;
}

function dismiss(alerts) {
  keep("dismissed", [...alerts.map(({ alert_id }) => alert_id), ...(recall("dismissed") ?? [])].slice(0, 2 * MOST_ALARMS));
  showAlarms();
}

function banner(alert) {
  const text = element("span", {}, element("strong", {}, alert.phrase), ` · ${alert.stream} · ${timeOf(alert.time)}`);
  const buttons = [button("Show", () => showAlert(alert)), button("Dismiss", () => dismiss([alert]))];
  return element("p", { className: "banner", alert }, text, ...buttons);
}

// A banner that is there already is left alone, or a screen reader would read it out again.
function showAlarms() {
  const dismissed = recall("dismissed") ?? [];
  alarms = alarms.filter(({ alert_id }) => !dismissed.includes(alert_id));
  const [log, shown] = [byId("alarms"), alarms.slice(0, MOST_SHOWN)];
  for (const one of [...log.children]) if (!shown.includes(one.alert)) one.remove();
  shown.forEach((alert, place) => log.children[place]?.alert === alert || log.insertBefore(banner(alert), log.children[place] ?? null));
  Object.assign(byId("dismiss-all"), { hidden: alarms.length < 2, textContent: `Dismiss all ${alarms.length} alerts` });
  document.title = alarms.length ? "Alert · Seesay" : "Seesay";
}

export function raiseAlarm(alert) {
  alarms = [alert, ...alarms.filter(({ alert_id }) => alert_id !== alert.alert_id)].slice(0, MOST_ALARMS);
  showAlarms();
}

byId("dismiss-all").onclick = () => dismiss(alarms);
addEventListener("storage", showAlarms);
