// The live cameras, each with its picture, captions and health.
import { editCamera, removeStream } from "./cameras.js";
import { PROMPTLY } from "./connection.js";
import { api, button, byId, caller, counted, dotted, element, pause, seesay } from "./elements.js";
import { drawOutlines, outlineLayer } from "./outlines.js";
import { previewPicture, share } from "./sharing.js";
import { editZones } from "./zones.js";

const PICTURE_INTERVAL_MS = 120;
const PICTURES_A_SECOND = 24;
const ALARM_MS = 20000;

const tiles = new Map();

class Tile {
  constructor(stream) {
    const { name } = (this.stream = stream);
    this.picture = element("img", { alt: "", hidden: true, onload: () => this.showZones() });
    this.zones = outlineLayer();
    this.problem = element("p", { className: "problem" });
    this.state = element("span", { className: "state" });
    this.health = element("small");
    this.trouble = element("small", { className: "trouble" });
    this.captions = element("div", { className: "captions" });
    this.speech = element("p", { className: "speech", dir: "auto" });
    const action = (text, act) => button(text, () => act(this.stream), { className: "quiet", ariaLabel: `${text} ${name}` });
    const isFixed = stream.camera?.in_config;
    const actions = [
      action("Zones", (shown) => editZones(shown, this.picture)),
      action("Share", share),
      ...(stream.camera && !isFixed ? [action("Edit", editCamera)] : []),
      ...(isFixed ? [] : [action("Remove", removeStream)]),
    ];
    const enlarge = () => (screen.ariaPressed = this.element.classList.toggle("enlarged"));
    const screen = button(this.picture, enlarge, { className: "screen", ariaLabel: `Enlarge ${name}`, ariaPressed: false });
    screen.append(this.zones, this.problem);
    this.element = element(
      "article",
      { className: "tile", ariaLabel: name },
      element("div", { className: "title" }, element("h3", {}, name), this.state),
      screen,
      this.speech,
      this.captions,
      this.trouble,
      element("div", { className: "foot" }, this.health, ...(caller.role === "admin" ? actions : [])),
    );
    this.followPictures();
    const showLast = ([last]) => last && !this.captions.children.length && this.showCaption(last);
    seesay.events({ stream: name, limit: 1 }).then(showLast, () => {});
    const showSaid = ([last]) => last && !this.utteranceId && this.showSpeech({ ...last, ends_utterance: true });
    if (stream.camera?.speech) seesay.utterances({ stream: name, limit: 1 }).then(showSaid, () => {});
  }

  showStatus({ state, fps, dropped, problem, rewriter }) {
    this.element.dataset.state = this.state.textContent = state;
    this.trouble.textContent = (state !== "offline" && problem) || (this.stream.camera?.broadcast_problems.join(" ") ?? "");
    this.problem.textContent = state === "offline" ? (problem ?? "Waiting for video…") : "";
    const notes = [dropped && `${dropped.toLocaleString()} dropped`, rewriter && rewriter !== "ok" && `larger model ${rewriter}`];
    const { zones } = this.stream;
    this.health.textContent = dotted(`${Math.round(fps)} fps`, zones.length && counted(zones.length, "zone"), ...notes);
  }

  showZones() {
    const size = [this.picture.naturalWidth, this.picture.naturalHeight];
    const drawn = JSON.stringify([size, this.stream.zones]);
    if (drawn !== this.drawn) drawOutlines(this.zones, size, this.stream.zones);
    this.drawn = drawn;
  }

  // An ended event's caption stays, dimmed, until there is a new one.
  showCaption({ type, event_id, text, examined }) {
    const line = [...this.captions.children].find((one) => one.dataset.event === event_id);
    if (type === "event.update") return line?.replaceChildren(text);
    line?.remove();
    this.captions.querySelector(".ended")?.remove();
    if (type !== "caption" && this.captions.children.length) return;
    const shown = element("p", { className: type === "caption" ? "" : "ended" }, text);
    shown.classList.toggle("unexamined", examined === false);
    shown.dataset.event = event_id;
    this.captions.append(shown);
  }

  showSpeech({ event_id, words, language, ends_utterance }) {
    if (!words.length && event_id !== this.utteranceId) return;
    if (event_id !== this.utteranceId) this.speech.replaceChildren();
    this.utteranceId = event_id;
    this.speech.append(...words.map(({ text }) => text));
    this.speech.classList.toggle("ended", ends_utterance);
    Object.assign(this.speech, { lang: language, scrollTop: this.speech.scrollHeight });
  }

  raiseAlarm() {
    clearTimeout(this.alarm);
    this.element.classList.add("alarmed");
    this.alarm = setTimeout(() => this.element.classList.remove("alarmed"), ALARM_MS);
  }

  async followPictures() {
    for (;;) {
      await pause(Math.max(PICTURE_INTERVAL_MS, (1000 * tiles.size) / PICTURES_A_SECOND));
      if (tiles.get(this.stream.name) !== this) return URL.revokeObjectURL(this.picture.src);
      if (document.hidden || byId("live").hidden || this.element.dataset.state === "offline") continue;
      const blob = await seesay.picture(this.stream.name, PROMPTLY).catch(() => undefined);
      if (!blob) continue;
      URL.revokeObjectURL(this.picture.src);
      Object.assign(this.picture, { src: URL.createObjectURL(blob), hidden: false });
      previewPicture(this.stream.name, this.picture.src);
    }
  }
}

export async function refreshWall() {
  const { streams } = await api("GET", "streams", PROMPTLY).catch((error) => {
    for (const tile of tiles.values()) tile.showStatus({ state: "unknown", fps: 0 });
    throw error;
  });
  for (const [name, tile] of tiles) {
    if (streams.some((stream) => stream.name === name)) continue;
    tile.element.remove();
    tiles.delete(name);
  }
  streams.forEach((stream, place) => {
    if (!tiles.has(stream.name)) {
      tiles.set(stream.name, new Tile(stream));
      byId("wall").insertBefore(tiles.get(stream.name).element, byId("wall").children[place] ?? null);
    }
    Object.assign(tiles.get(stream.name), { stream }).showStatus(stream);
  });
  byId("no-cameras").hidden = streams.length > 0;
}

export function showOnWall(message) {
  const tile = tiles.get(message.stream);
  if (!tile) return;
  if (message.type === "status") tile.showStatus(message);
  if (message.type === "speech") tile.showSpeech(message);
  if (message.type === "alert") tile.raiseAlarm();
  if (["caption", "event.end", "event.update"].includes(message.type)) tile.showCaption(message);
}
