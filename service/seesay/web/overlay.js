// Shows a stream's cues on a transparent page. It is on air, so its own troubles go only to the console.
import { Seesay } from "./seesay.js";

const PLACES = { top: "start", left: "start", bottom: "end", right: "end", center: "center" };

const query = new URLSearchParams(location.search);
const box = document.getElementById("cue");
let erasing;

const colour = (value) => (/^[0-9a-f]{3,8}$/i.test(value) ? `#${value}` : value);
const length = (value) => (/^[\d.]+$/.test(value) ? `${value}px` : value);
const place = (value) => PLACES[value];
const STYLES = {
  color: ["color", colour],
  background: ["color", colour],
  outline: ["color", colour],
  size: ["font-size", length],
  margin: ["top", length],
  font: ["font-family", String],
  position: ["justify-content", place],
  align: ["align-items", place],
};

for (const [name, [property, read]] of Object.entries(STYLES)) {
  if (!query.has(name)) continue;
  const value = read(query.get(name));
  if (CSS.supports(property, value)) box.style.setProperty(`--${name}`, value);
  else console.warn(`The overlay's ${name} is not understood.`);
}

function show({ start_s, end_s, lines }) {
  clearTimeout(erasing);
  box.replaceChildren(...lines.map((line) => Object.assign(document.createElement("span"), { textContent: line })));
  // The next cue may follow at once, and should replace this one without a blink.
  erasing = setTimeout(() => box.replaceChildren(), 1000 * (end_s - start_s) + 150);
}

const seesay = new Seesay(new URL(".", location).href, { token: query.get("token") ?? undefined });
seesay.followCues(query.get("stream") ?? "", show, { delay_s: query.get("delay_s"), track: query.get("track") });
