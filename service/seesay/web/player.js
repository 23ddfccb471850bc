// Plays a captioned clip, with a timeline of its events.
import { button, byId, clockTime, download, element, seesay } from "./elements.js";

let shownId;

export const playing = () => shownId;

export function closePlayer() {
  shownId = undefined;
  byId("player").hidden = true;
  byId("video-frame").replaceChildren();
}

function videoOf(clip) {
  const track = element("track", { kind: "captions", label: "Seesay", default: true, src: seesay.clipUrl(clip.id, "captions.vtt") });
  const video = element("video", { controls: true, playsInline: true }, track);
  const explain = (why) => video.replaceWith(element("p", { className: "nothing" }, why));
  const unplayable = () => explain("This browser cannot play the file's format. Its captions are below.");
  byId("video-frame").replaceChildren(video);
  video.onerror = unplayable;
  video.onloadedmetadata = () => video.videoWidth || unplayable();
  if (clip.has_original) video.src = seesay.clipUrl(clip.id, "original");
  else explain("The uploaded file is no longer kept. Its captions are below.");
  return video;
}

export function play(clip) {
  shownId = clip.id;
  const video = videoOf(clip);
  const seek = (seconds) => () => (video.currentTime = seconds + 0.01);
  const laneEnds = [];
  const marks = clip.events.map(({ start_s, end_s, text }) => {
    const free = laneEnds.findIndex((end) => end <= start_s);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = end_s;
    const mark = element("button", { title: text, ariaLabel: text, onclick: seek(start_s) });
    const percent = (seconds) => `${(100 * seconds) / clip.duration_s}%`;
    Object.assign(mark.style, { marginLeft: percent(start_s), width: percent(end_s - start_s), gridRow: lane + 1 });
    return mark;
  });
  const line = (start_s, text, className) =>
    element("li", { className, start_s }, element("button", { onclick: seek(start_s) }, element("small", {}, clockTime(start_s)), text));
  const lines = clip.events.map(({ start_s, text }) => line(start_s, text, "event"));
  const chapters = clip.chapters.map(({ start_s, summary }) => line(start_s, summary, "chapter"));
  const { transcript = [], language: lang } = clip;
  const said = transcript.map(({ start_s, text }) => line(start_s, element("q", { lang, dir: "auto" }, text), "said"));
  const isNow = ({ start_s, end_s }) => start_s <= video.currentTime && video.currentTime < end_s;
  video.ontimeupdate = () => {
    clip.events.forEach((event, place) => (marks[place].ariaCurrent = lines[place].ariaCurrent = isNow(event)));
    transcript.forEach((spoken, place) => (said[place].ariaCurrent = isNow(spoken)));
  };
  video.ontimeupdate();

  const objects = [...new Set(clip.objects.map(({ name }) => name))].join(", ");
  const saver = (kind) =>
    button(kind.toUpperCase(), () => download(`clips/${clip.id}/captions.${kind}`, {}, `${clip.source.replace(/\.[^.]*$/, "")}.${kind}`));
  byId("timeline").replaceChildren(...marks);
  byId("summary").textContent = clip.summary;
  byId("warning").textContent = clip.warning ?? "";
  byId("about").replaceChildren(element("span", {}, objects ? `Prominent: ${objects}` : ""), ...["vtt", "srt", "json"].map(saver));
  byId("clip-events").replaceChildren(...[...chapters, ...lines, ...said].sort((first, second) => first.start_s - second.start_s));
  byId("player").hidden = false;
}
