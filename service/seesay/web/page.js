// Signs in, switches between the views, and hands each message of the feed to those that show it.
import { raiseAlarm, showAlerts } from "./alerts.js";
import { alertCard, eventCard, reword } from "./cards.js";
import { followClips, open } from "./clips.js";
import { api, attempt, byId, caller, seesay, showProblem } from "./elements.js";
import { showHistory } from "./history.js";
import { showSettings } from "./settings.js";
import { followWall, refreshWall, showOnWall } from "./wall.js";

const LATEST_SHOWN = 40;
const VIEWS = { live: undefined, history: showHistory, alerts: showAlerts, clips: undefined, settings: showSettings };

function showView(shown) {
  sessionStorage.view = shown;
  for (const view in VIEWS) {
    byId(view).hidden = view !== shown;
    byId(`show-${view}`).ariaCurrent = view === shown ? "page" : null;
  }
  if (shown !== "clips") byId("video-frame").querySelector("video")?.pause();
  return VIEWS[shown]?.();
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
  }
}

async function followFeed() {
  const [latest] = await Promise.all([seesay.events({ limit: LATEST_SHOWN }), refreshWall()]);
  byId("latest").replaceChildren(...latest.map(eventCard));
  seesay.subscribe(onMessage, { after: latest[0]?.seq ?? 0 });
  followWall();
}

async function start(secret) {
  const refusal = secret && (await seesay.signIn(secret).catch((error) => error));
  caller.role = (await api("GET", "whoami").catch(() => ({}))).role;
  byId("sign-in").hidden = Boolean(caller.role);
  byId("views").hidden = byId("sign-out").hidden = !caller.role;
  if (!caller.role) return showProblem(refusal?.message);
  byId("sign-in").reset();
  for (const part of document.querySelectorAll("[data-roles]")) part.hidden = !part.dataset.roles.includes(caller.role);
  if (caller.role !== "view") followClips(() => showView("clips"));
  if (caller.role !== "clips") await followFeed();
  await showView([sessionStorage.view, ...Object.keys(VIEWS)].find((view) => byId(`show-${view}`)?.hidden === false));
}

for (const view in VIEWS) byId(`show-${view}`).onclick = attempt(() => showView(view));
for (const closer of document.querySelectorAll("[data-closes]")) closer.onclick = () => closer.closest("dialog").close();
byId("sign-in").onsubmit = attempt(() => start(byId("token").value.trim()));
byId("sign-out").onclick = attempt(() => seesay.request("POST", "/sign-out").then(() => location.reload()));
addEventListener(
  "open-clip",
  attempt(async ({ detail }) => {
    showView("clips");
    await open(detail.clip_id);
    Object.assign(byId("video-frame").querySelector("video") ?? {}, { currentTime: detail.start_s });
  }),
);
onhashchange = () => location.reload();
const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
history.replaceState(null, "", location.pathname);
attempt(() => start(code))();
