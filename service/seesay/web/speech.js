// What was said, as a list in History. It follows the same filters as the events.
import { addressOf, go } from "./addresses.js";
import { api, attempt, byId, clockTime, dotted, download, element, timeOf } from "./elements.js";

const PAGE = 10;
const AROUND_MS = 30_000;

let asked;

/** It leads to that moment of its clip, or to what its camera saw around then. */
export function utteranceRow({ stream, clip_id, source, start_s, found_s, start_time, end_time, text, language }) {
  const t_s = found_s ?? start_s;
  const moved = (time, ms) => new Date(Date.parse(time) + ms).toISOString();
  const around = { stream, period: "between", since: moved(start_time, -AROUND_MS), until: moved(end_time, AROUND_MS) };
  const from = clip_id ? [source, `at ${clockTime(t_s)}`] : [stream, timeOf(moved(start_time, 1000 * (t_s - start_s)))];
  const onclick = () => go(clip_id ? addressOf(`clips/${clip_id}`, { t: `${t_s}` }) : addressOf("history", around));
  const words = element("span", {}, element("q", { lang: language, dir: "auto" }, text), element("small", {}, dotted(...from)));
  return element("li", { className: "said" }, element("button", { type: "button", onclick }, words));
}

async function showPage(query, place) {
  const page = await api("GET", "utterances", { query: { ...query, ...place, limit: PAGE } });
  if (query !== asked) return;
  const next = { before: page.next_before, offset: page.next_offset };
  byId("said")[place ? "append" : "replaceChildren"](...page.utterances.map(utteranceRow));
  byId("speech").hidden = !byId("said").children.length;
  Object.assign(byId("more-said"), { hidden: !next.before && !next.offset, onclick: attempt(() => showPage(query, next)) });
}

export function showSpeech(scope, q) {
  for (const kind of ["csv", "jsonl"]) {
    Object.assign(byId(`export-said-${kind}`), { hidden: Boolean(q), onclick: attempt(() => download(`utterances.${kind}`, scope)) });
  }
  byId("more-said").hidden = true;
  return showPage((asked = { ...scope, q }));
}
