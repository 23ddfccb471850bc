// What is shown is in the address: #history?q=van, #clips/ID, #event/ID. So Back, reloading and links all work.

export function placeOf(address = location.hash) {
  const [path, query] = address.slice(1).split(/\?(.*)/);
  const [view, id] = path.split("/");
  return { view, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function addressOf(path, query = {}) {
  return `#${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`.replace(/\?$/, "");
}

/** Going to where the page already is shows it afresh. */
export function go(address, state = null) {
  history[address === location.hash ? "replaceState" : "pushState"](state, "", address);
  dispatchEvent(new Event("go"));
}

/** Opens an event or an alert over the view, which stays as it is. */
export const goOver = (address, alert) => go(address, { under: history.state?.under ?? location.hash, alert });
