// Notices when the service stops answering or the sign-in ends, and keeps asking.
import { byId, pause } from "./elements.js";

const INTERVAL_MS = 2000;
const EXPLAINED = [500, 507]; // such as a damaged database or a full disk

/** For the requests that tell whether the service is there. */
export const PROMPTLY = { timeout_ms: 6000 };

export const isTransient = ({ status }) => status === 0 || status === 429 || status >= 500;

function showLost(error) {
  const cause = EXPLAINED.includes(error?.status) ? error.message : "The service does not answer.";
  const text = error ? `${cause} What you see may be out of date.` : "";
  if (text !== byId("lost").textContent) Object.assign(byId("lost"), { textContent: text, hidden: !error });
}

/** Asks until the service answers, or refuses for good. */
export async function persist(ask) {
  for (; ; await pause(INTERVAL_MS)) {
    try {
      const answer = await ask();
      showLost();
      return answer;
    } catch (error) {
      showLost(isTransient(error) && error);
      if (!isTransient(error)) throw error;
    }
  }
}

/** Repeats it for as long as this browser is signed in. */
export async function repeat(ask) {
  for (; ; await pause(INTERVAL_MS)) {
    const error = await ask().then(() => undefined, (failure) => failure);
    showLost(error);
    if (![401, 403].includes(error?.status)) continue;
    sessionStorage.farewell = "This browser's sign-in has ended, or its token was revoked.";
    return location.reload();
  }
}
