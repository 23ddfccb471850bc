// How the service stands, and its corrections, tokens, notifiers and webhooks.
import { api, attempt, button, byId, counted, dotted, element, item, seesay, timeOf } from "./elements.js";
import { listNotifiers, tester } from "./notifiers.js";
import { CameraPicker, knownStreams } from "./pickers.js";
import { addressesOf, keepPlayToken } from "./sharing.js";

const token = byId("new-token").elements;
const cameras = new CameraPicker(token.cameras);

const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString([], { maximumFractionDigits: 1 })} MB`;
const remover = (text, question, path) => button(text, () => confirm(question) && api("DELETE", path).then(refresh));

function standing({ version, retention, events, history_bytes, video_bytes, mqtt, mqtt_problem, rewriter, rewriter_problem }) {
  const facts = {
    History: `${counted(events, "event")}, ${megabytes(history_bytes)}`,
    Video: megabytes(video_bytes),
    Retention: retention,
    MQTT: mqtt ? `${mqtt}: ${mqtt_problem ?? "connected"}` : "Not set up",
    "Larger model": [rewriter ?? "Not set up", rewriter_problem].filter(Boolean).join(": "),
    Version: version,
  };
  return Object.entries(facts).flatMap(([name, fact]) => [element("dt", {}, name), element("dd", {}, fact)]);
}

function correctionItem({ id, stream, text, original_text, is_in_use }) {
  const detail = `${stream} · instead of “${original_text}”${is_in_use ? "" : " · not in use"}`;
  const row = item(text, detail, remover("Forget", `Stop saying “${text}”?`, `memory/${id}`));
  const onerror = ({ target }) => target.remove(); // its picture goes when its event does
  row.prepend(element("img", { src: seesay.address(`/v1/memory/${id}/picture`), alt: "", loading: "lazy", onerror }));
  return row;
}

function tokenItem({ name, role, streams, created_time }) {
  const detail = dotted(role, streams.join(", "), timeOf(created_time));
  return item(name, detail, remover("Revoke", `Revoke the token ${name}?`, `tokens/${encodeURIComponent(name)}`));
}

function notifierItem({ id, name, service, waiting, problem }) {
  const [test, outcome] = tester({ id, name });
  const remove = remover("Delete", `Stop notifying ${name}?`, `notifiers/${id}`);
  const row = item(name, dotted(service, waiting && `${waiting} waiting`, problem), test, remove);
  row.firstChild.append(outcome);
  return row;
}

// Only the host of an address is shown, so one without a name goes by its id too.
function webhookItem({ id, name, address, types, header_names, waiting, problem }) {
  const title = name || `${address} (${id.slice(0, 6)})`;
  const headers = header_names.length && `with ${header_names.join(", ")}`;
  const detail = dotted(name && address, types.join(", "), headers, waiting && `${waiting} waiting`, problem);
  return item(title, detail, remover("Delete", `Stop telling ${title}?`, `webhooks/${id}`));
}

async function refresh() {
  const lists = ["service", "memory", "tokens", "webhooks"].map((path) => api("GET", path));
  const [streams, notifiers, service, { entries }, { tokens }, { webhooks }] = await Promise.all([knownStreams(), listNotifiers(), ...lists]);
  cameras.offer(streams);
  byId("standing").replaceChildren(...standing(service));
  byId("memory").replaceChildren(...entries.map(correctionItem));
  byId("tokens").replaceChildren(...tokens.map(tokenItem));
  byId("notifiers").replaceChildren(...notifiers.map(notifierItem));
  byId("webhooks").replaceChildren(...webhooks.map(webhookItem));
}

export function showSettings() {
  byId("token-secret").hidden = byId("webhook-secret").hidden = true;
  return refresh();
}

function reveal(form, id, what, secret) {
  form.reset();
  byId(id).replaceChildren(`${what} is shown only now: `, element("code", {}, secret));
  byId(id).hidden = false;
  return refresh();
}

async function showAddresses(made) {
  keepPlayToken(made);
  const streams = await seesay.streams();
  for (const name of made.streams) {
    const addresses = addressesOf(streams.find((stream) => stream.name === name) ?? { name }, made.token);
    for (const [use, address] of Object.entries(addresses)) {
      if (address) byId("token-secret").append(element("br"), `${name}, for the ${use}: `, element("code", {}, address));
    }
  }
}

function headersIn(text) {
  const headers = text.split("\n").filter((line) => line.trim()).map((line) => line.match(/^\s*([^:\s]+)\s*:\s*(.*?)\s*$/)?.slice(1));
  if (!headers.every(Boolean)) throw new Error("Write each header on a line of its own, as Name: value.");
  return Object.fromEntries(headers);
}

token.role.onchange = () => (token.cameras.disabled = !["view", "play", "push"].includes(token.role.value));
byId("new-token").addEventListener("reset", () => (token.cameras.disabled = false));
byId("new-token").onsubmit = attempt(async ({ target }) => {
  const streams = token.cameras.disabled ? [] : cameras.chosen;
  if (!token.cameras.disabled && !streams.length) throw new Error("Choose the cameras that the token is for.");
  if (streams.length && !(await cameras.isConfirmed("Make the token all the same?"))) return;
  const made = await api("POST", "tokens", { body: { name: token.name.value.trim(), role: token.role.value, streams } });
  await reveal(target, "token-secret", "The token", made.token);
  if (made.role === "play") await showAddresses(made);
});
byId("new-notifier").onsubmit = attempt(async ({ target }) => {
  const { name, url } = target.elements;
  await api("POST", "notifiers", { body: { name: name.value.trim(), url: url.value.trim() } });
  target.reset();
  await refresh();
});
byId("new-webhook").onsubmit = attempt(async ({ target }) => {
  const { name, url, headers } = target.elements;
  const body = { name: name.value.trim() || undefined, url: url.value.trim(), headers: headersIn(headers.value) };
  const made = await api("POST", "webhooks", { body });
  await reveal(target, "webhook-secret", "The signing secret", made.secret);
});
