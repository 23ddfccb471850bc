// Signs in, shows what the address says, and hands each message of the feed to those that show it.
import { go, placeOf } from "./addresses.js";
import { raiseAlarm, recentAlerts, showFired } from "./alerts.js";
import { alertCard, eventCard, reword } from "./cards.js";
import { followClips, showClips } from "./clips.js";
import { isTransient, persist, PROMPTLY, repeat } from "./connection.js";
import { api, attempt, byId, caller, seesay, showProblem } from "./elements.js";
import { openAlert, openEvent } from "./event.js";
import { showHistory } from "./history.js";
import { showRules } from "./rules.js";
import { showSettings } from "./settings.js";
import { refreshWall, showOnWall } from "./wall.js";

const LATEST_SHOWN = 40;
const showAlerts = () => Promise.all([showFired(), caller.role === "admin" && showRules()]);
const VIEWS = { live: undefined, history: showHistory, alerts: showAlerts, clips: showClips, settings: showSettings };
const DIALOGS = { event: openEvent, alert: openAlert };

let viewAddress;
let searchAddress = "#history";
let isWorthRetrying = false;
let stopFeed;

function showView(address) {
  const place = placeOf((viewAddress = address));
  const shown = [place.view, ...Object.keys(VIEWS)].find((view) => view in VIEWS && byId(`show-${view}`)?.hidden === false);
  if (byId(shown).hidden) scrollTo(0, 0);
  for (const view in VIEWS) {
    byId(view).hidden = view !== shown;
    byId(`show-${view}`).ariaCurrent = view === shown ? "page" : null;
  }
  for (const dialog of document.querySelectorAll("dialog[open]:not(#event-dialog)")) dialog.close();
  if (shown === "history") searchAddress = address;
  if (shown !== "clips") byId("video-frame").querySelector("video")?.pause();
  return VIEWS[shown]?.(shown === place.view ? place : { query: {} });
}

async function showAddress({ isAfresh, isRetry }) {
  const { view, id } = placeOf();
  const openDialog = Object.hasOwn(DIALOGS, view) && DIALOGS[view];
  const address = openDialog ? (history.state?.under ?? viewAddress ?? "") : location.hash;
  const isStale = address !== viewAddress || isRetry || (isAfresh && !openDialog);
  if (!openDialog) byId("event-dialog").close();
  isWorthRetrying = false;
  try {
    await Promise.all([isStale && showView(address), openDialog && openDialog(id, history.state?.alert)]);
  } catch (error) {
    isWorthRetrying = isRetry ? error.status === 0 : isTransient(error);
    throw error;
  }
}

function leaveDialog() {
  if (byId("event-dialog").open || !Object.hasOwn(DIALOGS, placeOf().view)) return;
  if (history.state) history.back();
  else history.replaceState(null, "", viewAddress || location.pathname);
}

function listLatest(row) {
  byId("latest").prepend(row);
  byId("latest").children[LATEST_SHOWN]?.remove();
}

function onMessage(message) {
  showOnWall(message);
  if (message.type === "event.end") listLatest(eventCard(message));
  if (message.type === "event.update") reword(message);
  if (message.type === "alert") {
    listLatest(alertCard(message));
    raiseAlarm(message);
    if (!byId("alerts").hidden) showFired().catch(() => {});
  }
}

async function followFeed() {
  // Or all that was said since the last event would be replayed.
  const { utterances } = await api("GET", "utterances", { query: { limit: 1 }, ...PROMPTLY });
  const { events } = await api("GET", "events", { query: { limit: LATEST_SHOWN }, ...PROMPTLY });
  const after = Math.max(events[0]?.seq ?? 0, utterances[0]?.seq ?? 0);
  const alerts = (await recentAlerts()).filter(({ seq }) => seq <= after); // the feed brings the later ones
  const latest = [...events, ...alerts].sort((first, second) => second.seq - first.seq).slice(0, LATEST_SHOWN);
  byId("latest").replaceChildren(...latest.map((one) => (one.alert_id ? alertCard(one) : eventCard(one))));
  alerts.reverse().forEach(raiseAlarm);
  stopFeed = seesay.subscribe(onMessage, { after });
}

/** Whatever failed while the service was away is made up for here. */
async function keepUp() {
  if (caller.role === "clips") await api("GET", "whoami", PROMPTLY);
  else await refreshWall().then(() => stopFeed ?? followFeed());
  if (isWorthRetrying) attempt(() => showAddress({ isRetry: true }))();
}

async function start(secret) {
  const refusal = secret && (await persist(() => seesay.signIn(secret)).catch((error) => error));
  caller.role = (await persist(() => api("GET", "whoami", PROMPTLY)).catch(() => ({}))).role;
  const { farewell } = sessionStorage;
  delete sessionStorage.farewell;
  byId("loading").hidden = true;
  byId("sign-in").hidden = Boolean(caller.role);
  byId("views").hidden = byId("sign-out").hidden = !caller.role;
  if (!caller.role) return showProblem(refusal?.message ?? farewell);
  byId("sign-in").reset();
  for (const part of document.querySelectorAll("[data-roles]")) part.hidden = !part.dataset.roles.includes(caller.role);
  if (caller.role !== "view") followClips();
  repeat(keepUp);
  await showAddress({ isAfresh: true });
}

const signInCode = () => new URLSearchParams(location.hash.slice(1)).get("sign-in");

for (const view in VIEWS) byId(`show-${view}`).onclick = () => go(view === "history" ? searchAddress : `#${view}`);
byId("event-dialog").addEventListener("close", leaveDialog);
byId("sign-in").onsubmit = attempt(() => start(byId("token").value.trim()));
byId("sign-out").onclick = attempt(() => seesay.request("POST", "/sign-out").then(() => location.reload()));
addEventListener("go", attempt(() => showAddress({ isAfresh: true })));
onpopstate = attempt(() => (signInCode() ? location.reload() : caller.role && showAddress({ isAfresh: false })));

const code = signInCode();
if (code) history.replaceState(null, "", location.pathname);
attempt(() => start(code))();
