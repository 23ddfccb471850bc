// Notices when the service stops answering or the sign-in ends, and keeps asking.
import { byId, pause } from "./elements.js";

const INTERVAL_MS = 2000;

/** For the requests that tell whether the service is there. */
export const PROMPTLY = { timeout_ms: 6000 };

export const isTransient = ({ status }) => status === 0 || status === 429 || status >= 500;

function showLost(isLost) {
  byId("lost").hidden = !isLost;
  document.body.classList.toggle("lost", isLost);
}

/** Asks until the service answers, or refuses for good. */
export async function persist(ask) {
  for (; ; await pause(INTERVAL_MS)) {
    try {
      const answer = await ask();
      showLost(false);
      return answer;
    } catch (error) {
      showLost(isTransient(error));
      if (!isTransient(error)) throw error;
    }
  }
}

/** Repeats it for as long as this browser is signed in. */
export async function repeat(ask) {
  for (; ; await pause(INTERVAL_MS)) {
    const error = await ask().then(() => undefined, (failure) => failure);
    showLost(Boolean(error));
    if (![401, 403].includes(error?.status)) continue;
    sessionStorage.farewell = "This browser's sign-in has ended, or its token was revoked.";
    return location.reload();
  }
}
