// The timeline of past events, with search, digests and exports.
import { eventCard } from "./cards.js";
import { api, attempt, byId, caller, element, seesay, timeZone } from "./elements.js";

const PAGE = 48;

const fields = byId("filters").elements;
let asked;

function scope() {
  const isBetween = fields.period.value === "between";
  const instant = ({ value }) => (isBetween && value ? new Date(value).toISOString() : undefined);
  return {
    stream: fields.stream.value.trim() || undefined,
    period: (!isBetween && fields.period.value) || undefined,
    since: instant(fields.since),
    until: instant(fields.until),
    time_zone: timeZone,
  };
}

function hourOf({ end_time }) {
  return new Date(new Date(end_time).setMinutes(0)).toLocaleString([], { dateStyle: "full", timeStyle: "short" });
}

async function showPage(query, place = {}) {
  const page = await api("GET", "events", { query: { ...query, ...place, limit: PAGE } });
  if (query !== asked) return;
  const list = byId("past");
  if (!place.before && !place.offset) list.replaceChildren();
  for (const event of page.events) {
    const last = list.lastElementChild?.event;
    if (!query.q && (!last || hourOf(last) !== hourOf(event))) list.append(element("li", { className: "hour" }, hourOf(event)));
    list.append(eventCard(event));
  }
  const next = { before: page.next_before, offset: page.next_offset };
  Object.assign(byId("more"), { hidden: !next.before && !next.offset, onclick: attempt(() => showPage(query, next)) });
  byId("found").textContent = query.q ? `Best matches for “${query.q}”` : "Timeline";
}

export async function showHistory() {
  for (const label of byId("filters").querySelectorAll(".between")) label.hidden = fields.period.value !== "between";
  const q = fields.q.value.trim();
  for (const kind of ["csv", "jsonl"]) {
    Object.assign(byId(`export-${kind}`), { href: seesay.address(`/v1/events.${kind}`, scope()), hidden: Boolean(q) });
  }
  const { stream, ...period } = scope();
  for (const kind of ["vtt", "srt"]) {
    const href = seesay.address(`/v1/streams/${encodeURIComponent(stream)}/captions.${kind}`, period);
    Object.assign(byId(`export-${kind}`), { href, hidden: !stream || Boolean(q) });
  }
  byId("digest").hidden = true;
  await showPage((asked = { ...scope(), q }));
  if (caller.role === "admin") byId("kept").textContent ||= (await api("GET", "service")).retention;
}

byId("filters").onsubmit = attempt(showHistory);
// The search box waits for Enter, unless it was emptied.
byId("filters").onchange = ({ target }) => target === fields.q || attempt(showHistory)();
fields.q.oninput = () => fields.q.value || attempt(showHistory)();
byId("show-digest").onclick = attempt(async () => {
  byId("digest").textContent = (await api("GET", "digest", { query: scope() })).text;
  byId("digest").hidden = false;
});
