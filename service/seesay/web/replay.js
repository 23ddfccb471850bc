// An event's video, with the caption and the boxes of each moment.
import { attempt, byId, download, seesay } from "./elements.js";
import { cornersOf, drawOutlines, outlineLayer } from "./outlines.js";

const LAST_BOXES_S = 1;
const NOTES = { recording: "The video is still being recorded. It will play here.", none: "There is no video of this event." };

const video = byId("replay");
const boxes = outlineLayer();
video.after(boxes);

function showMoment({ start_s, frames }) {
  const t_s = start_s + video.currentTime;
  const frame = frames.findLast((one) => one.t_s <= t_s);
  const objects = frame && t_s <= frames.at(-1).t_s + LAST_BOXES_S ? frame.objects : [];
  const outlines = objects.map(({ name, box }) => ({ mode: "box", points: cornersOf(box), name }));
  drawOutlines(boxes, [video.videoWidth, video.videoHeight], outlines);
  byId("replay-caption").textContent = frame?.text ?? "";
}

/** Leaves the key frame in the video's place. */
export function stopReplay(note = "") {
  video.ontimeupdate = video.onerror = null;
  video.removeAttribute("src");
  video.load();
  boxes.replaceChildren();
  video.hidden = byId("replay-caption").hidden = true;
  byId("event-picture").hidden = false;
  byId("replay-note").textContent = note;
}

export function showReplay(id, replay) {
  byId("save-video").hidden = replay?.state !== "ready";
  if (replay?.state !== "ready") return stopReplay(NOTES[replay?.state]);
  video.ontimeupdate = () => showMoment(replay);
  if (!video.hidden) return;
  video.onerror = () => stopReplay("This browser cannot play the video. Download it instead.");
  video.src = seesay.videoUrl(id);
  video.hidden = byId("replay-caption").hidden = false;
  byId("event-picture").hidden = true;
  byId("replay-note").textContent = byId("replay-caption").textContent = "";
  byId("save-video").onclick = attempt(() => download(`events/${id}/video.mp4`, { download: true }));
}
