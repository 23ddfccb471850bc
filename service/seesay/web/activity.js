// A chart of events by hour and camera, and the count of arrivals.
import { button, byId, counted, dotted, element } from "./elements.js";

const HOUR_MS = 3600_000;
const MOST_HOURS = 49;
const LONGEST_AXIS_MS = 31 * 24 * HOUR_MS;
const MOST_LABELS = 6;

const arrivalsIn = (arrivals) => Object.entries(arrivals).map(([kind, count]) => `${kind} × ${count.toLocaleString()}`);

/** The columns, as { since, until, label }: hours or, for a long period, days. */
function columnsOver(times) {
  const [first, last] = [times.reduce((one, other) => Math.min(one, other)), times.reduce((one, other) => Math.max(one, other))];
  const isDaily = last - first > MOST_HOURS * HOUR_MS;
  const format = isDaily ? { day: "numeric", month: "short" } : { hour: "numeric" };
  const columns = [];
  for (let since = isDaily ? new Date(first).setHours(0, 0, 0, 0) : first, until; since <= last; since = until) {
    until = isDaily ? new Date(since).setHours(24) : since + HOUR_MS;
    columns.push({ since, until, label: new Date(since).toLocaleString([], format) });
  }
  return columns;
}

function totalOf(hours, { since, until }) {
  const total = { events: 0, arrivals: {} };
  for (const { time, events, arrivals } of hours) {
    if (time < since || time >= until) continue;
    total.events += events;
    for (const kind in arrivals) total.arrivals[kind] = (total.arrivals[kind] ?? 0) + arrivals[kind];
  }
  return total;
}

/** A bar, when pressed, calls narrowTo(stream, column). A period with no start is cut to 24 hours. */
export function showActivity(activity, hasStart, narrowTo) {
  const hours = activity.hours.map((hour) => ({ ...hour, time: Date.parse(hour.start_time) }));
  byId("activity").hidden = !hours.length;
  if (!hours.length) return;
  const [since, until] = [Date.parse(activity.since), Math.min(Date.now(), Date.parse(activity.until) || Infinity)];
  const ends = until - since <= LONGEST_AXIS_MS ? [new Date(since).setMinutes(0, 0, 0), until - 1] : [];
  const columns = columnsOver([...ends, ...hours.map(({ time }) => time)]);
  const streams = [...new Set(hours.map(({ stream }) => stream))].sort();
  const totals = streams.map((name) => {
    const own = hours.filter(({ stream }) => stream === name);
    return columns.map((column) => totalOf(own, column));
  });
  const most = Math.max(1, ...totals.flat().map(({ events }) => events));

  function bar(stream, column, { events, arrivals }) {
    if (!events && !arrivalsIn(arrivals).length) return element("span");
    const title = dotted(stream, column.label, counted(events, "event"), ...arrivalsIn(arrivals));
    const made = button("", () => narrowTo(stream, column), { title, ariaLabel: title });
    made.style.setProperty("--share", events / most);
    return made;
  }

  const row = (name, className, cells) => [element("span", { title: name }, name), element("div", { className }, ...cells)];
  const step = Math.ceil(columns.length / MOST_LABELS);
  byId("chart").replaceChildren(
    ...streams.flatMap((name, place) => row(name, "bars", columns.map((column, at) => bar(name, column, totals[place][at])))),
    ...row("", "axis", columns.map(({ label }, at) => element("small", {}, at % step ? "" : label))),
  );
  byId("activity-title").textContent = hasStart ? "Activity" : `Activity in the ${activity.until ? "period's " : ""}last 24 hours`;
  byId("arrivals").textContent = `Arrivals: ${arrivalsIn(activity.arrivals).join(", ") || "none"}`;
  byId("chart-scale").textContent = `The tallest bar is ${counted(most, "event")}. Press a bar to see its events.`;
}
