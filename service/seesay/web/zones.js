// Draws zones on a camera's picture, by pointer or by keyboard.
import { api, attempt, byId, counted, element, openDialog, seesay, streamPath } from "./elements.js";

const COLOURS = { watch: "#62d3a5", ignore: "#ff7b7b", label: "#7db8ff", unfinished: "#ffffff" };
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.05;
const WIDTH_PX = 960;
const BLANK = { width: 16, height: 9 };
const LEAST_AREA = 0.0001;

const inside = (share) => Math.round(1000 * Math.min(1, Math.max(0, share))) / 1000;

/** Whether some three corners make a triangle. The whole outline's signed area is 0 for a figure of eight too. */
function hasArea([[x, y], ...others]) {
  return others.some(([x1, y1]) => others.some(([x2, y2]) => (x1 - x) * (y2 - y) - (x2 - x) * (y1 - y) >= 2 * LEAST_AREA));
}

/** The tile's picture or, if the camera has been offline, its last event's. */
async function stillOf({ name }, picture) {
  if (picture.hidden) {
    const [last] = await seesay.events({ stream: name, limit: 1 });
    picture = element("img", last && { src: seesay.keyFrameUrl(last.event_id) });
  }
  await picture.decode().catch(() => {});
  return createImageBitmap(picture).catch(() => undefined);
}

export async function editZones(stream, picture) {
  const still = await stillOf(stream, picture);
  const { width, height } = still ?? BLANK;
  const canvas = Object.assign(byId("zone-canvas"), { width: WIDTH_PX, height: (WIDTH_PX * height) / width });
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: 3 });
  const zones = [...stream.zones];
  const naming = Object.assign(byId("zone-name"), { value: "" });
  let corners = [];
  let cursor;

  const inPixels = ([x, y]) => [x * canvas.width, y * canvas.height];

  function outline(points, colour) {
    Object.assign(pen, { strokeStyle: colour, fillStyle: `${colour}40` });
    pen.beginPath();
    points.forEach((point) => pen.lineTo(...inPixels(point)));
    pen.closePath();
    pen.fill();
    pen.stroke();
    points.map(inPixels).forEach(([x, y]) => pen.strokeRect(x - 4, y - 4, 8, 8));
  }

  function write(name, points) {
    const mean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
    Object.assign(pen, { font: "600 26px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    const half = pen.measureText(name).width / 2 + 8;
    const [middle, y] = inPixels([mean(0), mean(1)]);
    const x = Math.min(Math.max(middle, half), canvas.width - half);
    Object.assign(pen, { fillStyle: "#000b" }).fillRect(x - half, y - 19, 2 * half, 38);
    Object.assign(pen, { fillStyle: "#fff" }).fillText(name, x, y);
  }

  function draw() {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    if (still) pen.drawImage(still, 0, 0, canvas.width, canvas.height);
    zones.forEach(({ mode, points }) => outline(points, COLOURS[mode]));
    zones.forEach(({ name, points }) => name && write(name, points));
    outline(cursor ? [...corners, cursor] : corners, COLOURS.unfinished);
    byId("zone-watch").disabled = byId("zone-ignore").disabled = corners.length < 3;
    byId("zone-label").disabled = corners.length < 3 || !naming.value.trim();
    byId("zone-count").textContent = `${counted(zones.length, "zone")}, ${counted(corners.length, "new corner")}`;
  }

  const drawing = (change) => (event) => {
    change(event);
    draw();
  };
  canvas.onclick = drawing(({ offsetX, offsetY }) => {
    cursor = undefined;
    corners.push([inside(offsetX / canvas.clientWidth), inside(offsetY / canvas.clientHeight)]);
  });
  canvas.onkeydown = drawing((event) => {
    if (!(event.key in STEPS) && event.key !== "Enter") return;
    event.preventDefault();
    cursor ??= [0.5, 0.5];
    if (event.key === "Enter") corners.push(cursor);
    else cursor = cursor.map((share, axis) => inside(share + STEP * STEPS[event.key][axis]));
  });
  naming.oninput = draw;
  for (const mode of ["watch", "ignore", "label"]) {
    byId(`zone-${mode}`).onclick = attempt(() => {
      if (!hasArea(corners)) throw new Error("This zone has no area: its corners lie on one line. Add a corner, or undo some.");
      zones.push({ mode, points: corners, name: naming.value.trim() || null });
      naming.value = "";
      corners = [];
      draw();
      byId("save-zones").focus();
    });
  }
  byId("zone-undo").onclick = drawing(() => (corners.length ? corners : zones).pop());
  byId("save-zones").onclick = attempt(async () => {
    if (corners.length) throw new Error("Choose what the new zone is for, or undo its corners.");
    stream.zones = (await api("PUT", `${streamPath(stream.name)}/zones`, { body: { zones } })).zones;
    byId("zones-dialog").close();
  });
  byId("zones-note").textContent = still ? (picture.hidden ? "This is the last event's picture, as the camera sends none." : "") : "The camera has sent no picture yet.";
  byId("zones-title").textContent = `Zones of ${stream.name}`;
  draw();
  openDialog("zones-dialog");
}
