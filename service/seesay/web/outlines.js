// Zones and boxes over a picture or a video. Both are letterboxed alike, so they stay in place at any size.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const LABEL_HEIGHT = 0.045;

export const outlineLayer = () => shape("svg", { class: "outlines", "aria-hidden": true });

export const cornersOf = ({ x, y, w, h }) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

/** Each outline has a mode, points as shares of the picture, and perhaps a name. */
export function drawOutlines(layer, [width, height], outlines) {
  const size = LABEL_HEIGHT * height;
  const drawn = outlines.map(({ mode, points, name }) => {
    const pixels = points.map(([x, y]) => [x * width, y * height]);
    const [x, y] = pixels.reduce((top, point) => (point[1] < top[1] ? point : top));
    const label = shape("text", { x: x + size / 4, y: y + size, "font-size": size }, name ?? "");
    return shape("g", { class: mode }, shape("polygon", { points: pixels.join(" ") }), label);
  });
  layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
  layer.replaceChildren(...drawn);
}
