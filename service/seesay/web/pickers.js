// Cameras, zones and notifiers are chosen from lists, since a mistyped name matches nothing and says nothing.
import { api, element } from "./elements.js";

/** Also those that have history and are no longer connected. */
export const knownStreams = async () => (await api("GET", "streams", { query: { ended: true } })).streams;

export const zoneNames = (streams) =>
  streams.flatMap(({ zones }) => zones).flatMap(({ name, mode }) => (name && mode !== "ignore" ? [name] : []));

/** Keeps the first option, which chooses none, and offers the chosen one even if it is gone. */
export function offer(select, names, chosen = select.value) {
  const offered = new Set([...names, chosen].filter(Boolean));
  select.replaceChildren(select.options[0], ...[...offered].map((name) => new Option(name, name)));
  select.value = chosen;
}

export const checkbox = (value, text, checked) =>
  element("label", { className: "check" }, element("input", { type: "checkbox", value, checked }), text);

export const ticked = (group) => [...group.querySelectorAll("input:checked")].map(({ value }) => value);

/** A box for each camera, and a field for those that do not exist yet, such as one that a push token will start. */
export class CameraPicker {
  #known = [];
  #boxes = element("div", { className: "choices" });
  #others = element("input", { name: "streams", autocomplete: "off" });

  constructor(fieldset) {
    this.#others.dataset.label = "Cameras";
    fieldset.append(this.#boxes, element("label", {}, "Cameras that are not listed, with commas", this.#others));
  }

  offer(streams, chosen = ticked(this.#boxes)) {
    this.#known = streams.map(({ name }) => name);
    const names = new Set([...this.#known, ...chosen]);
    this.#boxes.replaceChildren(...[...names].map((name) => checkbox(name, name, chosen.includes(name))));
  }

  get chosen() {
    const typed = this.#others.value.split(",").map((name) => name.trim());
    return [...new Set([...ticked(this.#boxes), ...typed.filter(Boolean)])];
  }

  /** Asks before a name that no camera has is used. */
  async isConfirmed(question) {
    if (this.chosen.some((name) => !this.#known.includes(name))) this.offer(await knownStreams());
    const unknown = this.chosen.filter((name) => !this.#known.includes(name));
    return !unknown.length || confirm(`No camera is named ${unknown.join(" or ")}. ${question}`);
  }
}
