// How the service stands, and its corrections, tokens and webhooks.
import { api, attempt, button, byId, counted, element, item, namesIn, seesay, timeOf } from "./elements.js";
import { Seesay } from "./seesay.js";

const remover = (text, question, path) => button(text, () => confirm(question) && api("DELETE", path).then(refresh));

function standing({ version, retention, events, history_bytes, mqtt, mqtt_problem, rewriter, rewriter_problem }) {
  const facts = {
    History: `${counted(events, "event")}, ${(history_bytes / 1e6).toLocaleString([], { maximumFractionDigits: 1 })} MB`,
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
  const detail = [role, streams.join(", "), timeOf(created_time)].filter(Boolean).join(" · ");
  return item(name, detail, remover("Revoke", `Revoke the token ${name}?`, `tokens/${encodeURIComponent(name)}`));
}

function webhookItem({ id, address, types, waiting, problem }) {
  const detail = [types.join(", "), waiting && `${waiting} waiting`, problem].filter(Boolean).join(" · ");
  return item(address, detail, remover("Delete", `Stop telling ${address}?`, `webhooks/${id}`));
}

async function refresh() {
  const paths = ["service", "memory", "tokens", "webhooks"];
  const [service, { entries }, { tokens }, { webhooks }] = await Promise.all(paths.map((path) => api("GET", path)));
  byId("standing").replaceChildren(...standing(service));
  byId("memory").replaceChildren(...entries.map(correctionItem));
  byId("tokens").replaceChildren(...tokens.map(tokenItem));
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

// These go to an audience, so they are shown for no token that may do more than play.
async function showAddresses({ streams, token }) {
  const withHls = (await seesay.streams()).filter(({ camera }) => camera?.hls).map(({ name }) => name);
  const audience = new Seesay(seesay.url, { token });
  for (const name of streams) {
    const show = (use, address) => byId("token-secret").append(element("br"), `${name}, for ${use}: `, element("code", {}, address));
    if (withHls.includes(name)) show("a player", audience.address(`/v1/streams/${encodeURIComponent(name)}/hls/master.m3u8`));
    show("the overlay", audience.address("/overlay", { stream: name }));
  }
}

const token = byId("new-token").elements;
token.role.onchange = () => (token.streams.disabled = !["view", "play", "push"].includes(token.role.value));
byId("new-token").addEventListener("reset", () => (token.streams.disabled = false));
byId("new-token").onsubmit = attempt(async ({ target }) => {
  const streams = token.streams.disabled ? [] : namesIn(token.streams.value);
  const made = await api("POST", "tokens", { body: { name: token.name.value.trim(), role: token.role.value, streams } });
  await reveal(target, "token-secret", "The token", made.token);
  if (made.role === "play") await showAddresses(made);
});
byId("new-webhook").onsubmit = attempt(async ({ target }) => {
  const made = await api("POST", "webhooks", { body: { url: target.elements.url.value } });
  await reveal(target, "webhook-secret", "The signing secret", made.secret);
});
