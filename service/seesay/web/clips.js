// The dashboard's list of uploaded clips.
import { go } from "./addresses.js";
import { attempt, button, byId, element, pause, seesay } from "./elements.js";
import { closePlayer, play, playing } from "./player.js";
import { inWords } from "./problems.js";

const PAGE = 30;
const REFRESH_MS = 700;

let before;
let awaited;
let uploads = Promise.resolve();
const rows = new Map();

export async function showClips({ id, query }) {
  if (!id) return closePlayer();
  awaited = undefined;
  if (id !== playing()) play(await seesay.clip(id));
  if (query.t >= 0) Object.assign(byId("video-frame").querySelector("video") ?? {}, { currentTime: query.t });
  byId("player").scrollIntoView({ block: "nearest" });
}

async function remove({ id, source }) {
  if (!confirm(`Delete ${source} and its captions?`)) return;
  if (playing() === id) go("#clips");
  await seesay.deleteClip(id);
  await refresh();
}

function rowOf(clip) {
  const { id, source, status } = clip;
  const isUnfinished = status === "queued" || status === "running";
  return element(
    "li",
    { className: status },
    status === "done" ? button(source, () => go(`#clips/${id}`), { className: "name" }) : element("span", { className: "name" }, source),
    isUnfinished ? button("Cancel", () => seesay.cancelClip(id).then(refresh)) : button("Delete", () => remove(clip)),
    element("small"),
    ...(status === "running" ? [element("progress", { ariaLabel: `Captioning ${source}` })] : []),
  );
}

// A row is kept while its status holds, so that a click or the keyboard's focus is not lost.
async function refresh() {
  const { clips, next_before } = await seesay.clips({ limit: PAGE, ...(before && { before }) });
  const shown = clips.map((clip) => {
    const row = rows.get(clip.id)?.className === clip.status ? rows.get(clip.id) : rowOf(clip);
    if (clip.progress) row.querySelector("progress")?.setAttribute("value", clip.progress);
    row.querySelector("small").textContent = clip.error ?? clip.status;
    row.ariaCurrent = clip.id === playing();
    return [clip.id, row];
  });
  rows.clear();
  shown.forEach(([id, row]) => rows.set(id, row));
  const list = byId("clip-list");
  if (list.children.length !== rows.size || shown.some(([, row], place) => list.children[place] !== row)) {
    list.replaceChildren(...rows.values());
  }
  const turnTo = (page) => attempt(() => refresh((before = page)));
  Object.assign(byId("older"), { hidden: !next_before, onclick: turnTo(next_before) });
  Object.assign(byId("newest"), { hidden: !before, onclick: turnTo(undefined) });
  if (!byId("clips").hidden && clips.some(({ id, status }) => id === awaited && status === "done")) go(`#clips/${awaited}`);
}

function showFailure(row, error) {
  row.className = "failed";
  row.replaceChildren(row.firstChild, button("Dismiss", () => row.remove()), element("small", { role: "alert" }, inWords(error)));
}

function upload(files) {
  before = undefined;
  for (const file of files) {
    const bar = element("progress", { value: 0, ariaLabel: `Uploading ${file.name}` });
    const row = element("li", {}, element("span", { className: "name" }, file.name), element("small", {}, "uploading"), bar);
    byId("uploading").append(row);
    uploads = uploads
      .then(() => seesay.uploadClip(file, { length: byId("length").value }, (share) => (bar.value = share)))
      .then(({ id }) => (awaited = files.length === 1 || !playing() ? id : awaited))
      .then(() => row.remove(), (error) => showFailure(row, error));
  }
}

export async function followClips() {
  byId("file").onchange = ({ target }) => {
    upload([...target.files]);
    target.value = "";
  };
  document.body.ondragover = (event) => event.preventDefault();
  document.body.ondrop = (event) => {
    event.preventDefault();
    if (!event.dataTransfer.files.length) return;
    if (byId("clips").hidden) go("#clips");
    upload([...event.dataTransfer.files]);
  };
  for (; ; await pause(REFRESH_MS)) {
    if (!document.hidden && !byId("clips").hidden) await refresh().catch(() => {});
  }
}
