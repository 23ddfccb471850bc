// The player page: a stream with a choice of its subtitle tracks, and its descriptions read aloud on request.
import { Playback, masterPath } from "./playback.js";
import { Seesay } from "./seesay.js";

const TICK_MS = 100;
// A description is not begun if someone speaks sooner than this.
const LEAST_GAP_S = 1.5;

const query = new URLSearchParams(location.search);
const [screen, video, caption, problem, choice, aloud, enlarge] = ["screen", "video", "caption", "problem", "track", "aloud", "enlarge"].map((id) => document.getElementById(id));
const stream = query.get("stream") ?? "";
let wanted = query.get("track");
let spokenStart_s;

const seesay = new Seesay(new URL(".", location).href, { token: query.get("token") ?? undefined });
const playback = new Playback(video, seesay.address(masterPath(stream)), { onTracks, onProblem: (text) => setText(problem, text) });

function onTracks(tracks) {
  choice.replaceChildren(...tracks.map(({ track, name }) => new Option(name, track)), new Option("Off", "off"));
  choice.selectedIndex = Math.max(0, [...choice.options].findIndex(({ value }) => value === wanted));
}

/** Only when it changes, or a screen reader would say it again. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function cueOf(track, within_s = 0) {
  return playback.cues[track]?.find(({ start_s, end_s }) => start_s <= video.currentTime + within_s && video.currentTime < end_s);
}

function readAloud() {
  const isBusy = speechSynthesis.speaking || speechSynthesis.pending;
  if (!aloud.checked || video.paused || cueOf("speech", (2 * TICK_MS) / 1000)) return isBusy && speechSynthesis.cancel();
  const cue = cueOf("descriptions");
  if (isBusy || !cue || cue.start_s === spokenStart_s || cueOf("speech", LEAST_GAP_S)) return;
  spokenStart_s = cue.start_s;
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(cue.text.replaceAll("\n", " ")), { lang: "en" }));
}

document.title = document.querySelector("h1").textContent = stream;
choice.onchange = () => (wanted = choice.value);
aloud.disabled = !window.speechSynthesis;
enlarge.hidden = !document.fullscreenEnabled;
enlarge.onclick = () => screen.requestFullscreen();
setInterval(() => {
  setText(caption, cueOf(choice.value)?.text ?? "");
  if (!aloud.disabled) readAloud();
}, TICK_MS);
