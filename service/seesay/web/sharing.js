// A camera's addresses for an audience, each with a preview.
import { api, attempt, button, byId, element, keep, openDialog, recall, seesay } from "./elements.js";
import { Playback, masterPath } from "./playback.js";
import { Seesay } from "./seesay.js";

const LONGEST_NAME = 64;

const player = byId("share-player");
let playback;

/** These go to an audience, so they are made from no token that may do more than play. */
export function addressesOf({ name, camera }, token) {
  const audience = new Seesay(seesay.url, { token });
  const hls = { player: audience.address("/player", { stream: name }), playlist: audience.address(masterPath(name)) };
  return { ...(camera?.hls && hls), overlay: audience.address("/overlay", { stream: name }) };
}

/** The service keeps only a token's hash. A play token is as public as its addresses, so this browser may keep it. */
export function keepPlayToken({ name, streams, token, created_time }) {
  for (const stream of streams) keep(`play/${stream}`, { name, token, created_time });
}

function showAddresses(stream, token) {
  const addresses = token ? addressesOf(stream, token) : {};
  for (const use of ["player", "playlist", "overlay"]) {
    const address = addresses[use];
    const copy = button("Copy", () => navigator.clipboard.writeText(address), { hidden: !navigator.clipboard, ariaLabel: `Copy the ${use}'s address` });
    byId(`${use}-address`).replaceChildren(...(address ? [element("code", {}, address), copy] : []));
  }
  byId("no-addresses").hidden = Boolean(token);
}

function showPlayer({ name, camera, state }) {
  const explain = (why) => {
    byId("player-note").textContent = why;
    player.hidden = Boolean(why);
  };
  if (!camera?.hls) return explain("This needs a camera with “Serve it as HLS” turned on, under Edit.");
  if (state === "offline") return explain("There is no preview while the camera is offline.");
  explain("");
  playback = new Playback(player, seesay.address(masterPath(name)), { onProblem: explain });
}

export async function share(stream) {
  const { name } = stream;
  const { tokens } = await api("GET", "tokens");
  const kept = recall(`play/${name}`);
  const isKept = (one) => one.name === kept?.name && Date.parse(one.created_time) === Date.parse(kept.created_time);
  showAddresses(stream, tokens.some((one) => isKept(one) && one.streams.includes(name)) && kept.token);
  byId("make-addresses").onclick = attempt(async () => {
    const numbered = (number) => `audience ${number} of ${name}`.slice(0, LONGEST_NAME);
    let number = 1;
    while (tokens.some((one) => one.name === numbered(number))) number += 1;
    const made = await api("POST", "tokens", { body: { name: numbered(number), role: "play", streams: [name] } });
    keepPlayToken(made);
    showAddresses(stream, made.token);
  });
  byId("share-title").textContent = `Share ${name}`;
  byId("share-dialog").dataset.stream = name;
  byId("share-picture").removeAttribute("src");
  // A new frame each time, since changing one's address would add a step to Back.
  byId("share-picture").after(element("iframe", { title: "The overlay", src: seesay.address("/overlay", { stream: name }), tabIndex: -1 }));
  showPlayer(stream);
  openDialog("share-dialog");
}

/** The overlay is previewed over its tile's pictures. */
export function previewPicture(name, src) {
  if (byId("share-dialog").open && byId("share-dialog").dataset.stream === name) byId("share-picture").src = src;
}

byId("share-dialog").onclose = ({ target }) => {
  target.querySelector("iframe").remove();
  playback?.stop();
};
