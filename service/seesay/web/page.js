import { followClips } from "./clips.js";
import { byId, element, pause, showProblem } from "./elements.js";
import { Seesay } from "./seesay.js";

const EVENTS_SHOWN = 100;
const PICTURE_INTERVAL_MS = 66;
const STREAMS_INTERVAL_MS = 1000;
const WEBCAM_STREAM = "webcam";
const VIEWS = ["live", "clips"];

const seesay = new Seesay();

let shownStream;
let unsubscribe = () => {};
let stopWebcam;

function listEvent({ start_time, start_s, end_s, text }) {
  const when = `${new Date(start_time).toLocaleTimeString()} · ${(end_s - start_s).toFixed(1)} s`;
  byId("events").prepend(element("li", {}, element("small", {}, when), text));
  byId("events").children[EVENTS_SHOWN]?.remove();
}

// An ended event's caption stays, dimmed, until there is a new one.
function showCaption({ type, event_id, text }) {
  const captions = byId("captions");
  byId(event_id)?.remove();
  captions.querySelector(".ended")?.remove();
  if (type === "caption") captions.append(element("p", { id: event_id }, text));
  else if (!captions.children.length) captions.append(element("p", { className: "ended" }, text));
}

function onMessage(message) {
  if (message.type === "caption" || message.type === "event.end") showCaption(message);
  if (message.type === "event.end") listEvent(message);
  if (message.type === "error") showProblem(message.message);
  if (message.type === "status") {
    byId("status").textContent = `${message.state} · ${message.fps} fps · ${message.dropped} dropped`;
  }
}

async function showStream(name) {
  shownStream = name;
  const history = await seesay.events({ stream: name, limit: EVENTS_SHOWN });
  if (shownStream !== name) return;
  unsubscribe();
  for (const id of ["events", "captions", "status"]) byId(id).replaceChildren();
  history.toReversed().forEach(listEvent);
  unsubscribe = seesay.subscribe(onMessage, { streams: [name], after: history[0]?.seq ?? 0 });
}

async function followStreams() {
  let listed;
  for (; ; await pause(STREAMS_INTERVAL_MS)) {
    const names = (await seesay.streams().catch(() => [])).map(({ name }) => name);
    if (names.length && !names.includes(shownStream) && !stopWebcam) await showStream(names[0]);
    const listing = JSON.stringify([names, shownStream]);
    if (listing === listed) continue;
    listed = listing;
    const buttons = names.map((name) =>
      element("button", { ariaPressed: name === shownStream, onclick: () => showStream(name) }, name),
    );
    byId("streams").replaceChildren(...buttons);
  }
}

async function followPictures() {
  const picture = byId("picture");
  for (; ; await pause(picture.hidden ? STREAMS_INTERVAL_MS : PICTURE_INTERVAL_MS)) {
    if (document.hidden || byId("live").hidden) continue;
    const blob = shownStream && (await seesay.picture(shownStream).catch(() => undefined));
    picture.hidden = !blob?.size;
    byId("nothing").hidden = !picture.hidden;
    if (picture.hidden) continue;
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(blob);
  }
}

async function toggleWebcam() {
  if (stopWebcam) return stopWebcam();
  if (!navigator.mediaDevices) throw new Error("Browsers share a webcam only with localhost or an HTTPS page.");
  const camera = await navigator.mediaDevices.getUserMedia({ video: true });
  const video = element("video", { srcObject: camera, muted: true, playsInline: true });
  await video.play();
  stopWebcam = seesay.push(WEBCAM_STREAM, video, {
    onMessage: ({ type, message }) => type === "error" && showProblem(message),
    onClose: () => {
      camera.getTracks().forEach((track) => track.stop());
      stopWebcam = undefined;
      byId("webcam").textContent = "Use my webcam";
    },
  });
  byId("webcam").textContent = "Stop my webcam";
  await showStream(WEBCAM_STREAM);
}

function showView(shown) {
  sessionStorage.view = shown;
  for (const view of VIEWS) {
    byId(view).hidden = view !== shown;
    byId(`show-${view}`).ariaPressed = view === shown;
  }
  byId("streams").hidden = shown !== "live";
  byId("webcam").hidden = shown !== "live" && !stopWebcam;
  if (shown === "live") byId("video-frame").querySelector("video")?.pause();
}

async function start(secret) {
  showProblem();
  if (secret) await seesay.signIn(secret).catch((error) => showProblem(error.message));
  const signedIn = await seesay.streams().then(
    () => true,
    () => false,
  );
  byId("sign-in").hidden = signedIn;
  byId("views").hidden = !signedIn;
  if (!signedIn) return;
  showProblem();
  showView(sessionStorage.view ?? "live");
  followClips(seesay, () => showView("clips"));
  followStreams();
  followPictures();
}

for (const view of VIEWS) byId(`show-${view}`).onclick = () => showView(view);
byId("webcam").onclick = () => toggleWebcam().catch((error) => showProblem(error.message));
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start(byId("token").value.trim());
};
onhashchange = () => location.reload();
const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
history.replaceState(null, "", "/");
start(code);
