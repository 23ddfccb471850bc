// The timeline of past events, with search, activity, digests, exports and reports. All show what the address asks for.
import { showActivity } from "./activity.js";
import { addressOf, go } from "./addresses.js";
import { eventCard } from "./cards.js";
import { api, attempt, byId, caller, download, element, streamPath, timeZone } from "./elements.js";
import { knownStreams, offer, zoneNames } from "./pickers.js";
import { showSpeech } from "./speech.js";

const PAGE = 48;
const MOST_REPORTED = 100;
const FILTERS = ["q", "stream", "period", "since", "until", "tag", "object", "zone"];

const fields = byId("filters").elements;
const chosen = new Set();
const seen = { tags: new Set(), objects: new Set() };
let asked;

function localTime(time) {
  const date = new Date(time);
  return isNaN(date) ? "" : new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 16);
}

function search(changes) {
  const query = Object.fromEntries(FILTERS.map((name) => [name, fields[name].value.trim()]));
  for (const end of ["since", "until"]) query[end] = query.period === "between" && query[end] && new Date(query[end]).toISOString();
  go(addressOf("history", { ...query, ...changes }));
}

function fillIn(query) {
  for (const name of FILTERS) {
    const value = name === "since" || name === "until" ? localTime(query[name]) : (query[name] ?? "");
    if (name === "stream" || name === "zone") offer(fields[name], [...fields[name].options].map((one) => one.value), value);
    else if (fields[name].value !== value) fields[name].value = value;
  }
  for (const label of byId("filters").querySelectorAll(".between")) label.hidden = query.period !== "between";
  if (query.tag || query.object || query.zone) byId("more-filters").open = true;
}

async function offerFilters() {
  const streams = await knownStreams();
  offer(fields.stream, streams.map(({ name }) => name));
  offer(fields.zone, zoneNames(streams));
}

function suggest(events) {
  for (const [kind, names] of Object.entries(seen)) {
    for (const { name } of events.flatMap((event) => event[kind] ?? [])) names.add(name);
    byId(`seen-${kind}`).replaceChildren(...[...names].sort().map((value) => element("option", { value })));
  }
}

function showChosen() {
  byId("chosen").hidden = !chosen.size;
  byId("chosen-count").textContent = `${chosen.size} chosen`;
  for (const box of byId("past").querySelectorAll("input")) box.checked = chosen.has(box.value);
}

function choose(ids) {
  for (const id of ids) if (chosen.size < MOST_REPORTED) chosen.add(id);
  showChosen();
  if (!ids.every((id) => chosen.has(id))) throw new Error(`A report holds at most ${MOST_REPORTED} events.`);
}

function choosableCard(event) {
  const [card, value] = [eventCard(event), event.event_id];
  const onchange = attempt(() => (chosen.delete(value) ? showChosen() : choose([value])));
  const box = element("input", { type: "checkbox", value, checked: chosen.has(value), onchange, ariaLabel: `Choose for a report: ${event.text}` });
  if (!event.clip_id) card.append(element("label", { className: "check", title: "Choose for a report" }, box));
  return card;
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
    list.append(choosableCard(event));
  }
  suggest(page.events);
  const next = { before: page.next_before, offset: page.next_offset };
  Object.assign(byId("more"), { hidden: !next.before && !next.offset, onclick: attempt(() => showPage(query, next)) });
  list.dataset.empty = query.q ? "Try other words, another camera or a longer period." : "There are no events for these filters.";
  const verdict = list.children.length ? "Best matches for" : page.utterances.length ? "No picture fits" : "Nothing fits";
  byId("found").textContent = query.q ? `${verdict} “${query.q}”` : "Timeline";
}

function offerExports(scope, isSearch) {
  const { stream, tag, object, zone, ...period } = scope;
  for (const kind of ["csv", "jsonl"]) {
    Object.assign(byId(`export-${kind}`), { hidden: isSearch, onclick: attempt(() => download(`events.${kind}`, scope)) });
  }
  for (const kind of ["vtt", "srt"]) {
    const onclick = attempt(() => download(`${streamPath(stream)}/captions.${kind}`, period));
    Object.assign(byId(`export-${kind}`), { hidden: !stream || isSearch || Boolean(tag || object || zone), onclick });
  }
}

export async function showHistory({ query }) {
  const { q, stream, period, since, until, tag, object, zone, digest } = query;
  const scope = { stream, tag, object, zone, time_zone: timeZone, ...(period === "between" ? { since, until } : { period }) };
  const own = (asked = { ...scope, q });
  const hasStart = Boolean(scope.period || scope.since);
  const narrowTo = (stream, { since, until }) =>
    search({ stream, period: "between", since: new Date(since).toISOString(), until: new Date(until).toISOString() });
  const ask = (path, show) => api("GET", path, { query: scope }).then((answer) => own === asked && show(answer));

  fillIn(query);
  offerExports(scope, Boolean(q));
  // Neither a digest nor the chart can follow a search's words, so they would be of other events than the list.
  Object.assign(byId("show-digest"), { hidden: Boolean(q), ariaBusy: digest ? "true" : null });
  byId("activity").hidden ||= Boolean(q);
  byId("more").hidden = true;
  byId("digest").hidden = true;
  await Promise.all([
    showPage(own),
    showSpeech(scope, q),
    offerFilters(),
    !q && ask("activity", (activity) => showActivity(activity, hasStart, narrowTo)),
    !q && digest && ask("digest", ({ text }) => Object.assign(byId("digest"), { textContent: text, hidden: false })),
  ]).finally(() => own === asked && (byId("show-digest").ariaBusy = null));
  if (caller.role === "admin") byId("kept").textContent ||= (await api("GET", "service")).retention;
}

byId("filters").onsubmit = attempt(() => search());
// The times wait for Enter. So does the search box, unless it was emptied.
byId("filters").onchange = ({ target }) => [fields.q, fields.since, fields.until].includes(target) || search();
fields.q.oninput = () => fields.q.value || search();
// The list is fetched again with it, since time has passed.
byId("show-digest").onclick = () => search({ q: "", digest: "yes" });
byId("choose-all").onclick = attempt(() => choose([...byId("past").querySelectorAll("input")].map(({ value }) => value)));
byId("choose-none").onclick = () => showChosen(chosen.clear());
byId("report").onclick = attempt(() => download("report.html", { event: [...chosen], time_zone: timeZone }));
