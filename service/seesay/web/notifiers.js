// Where alerts are sent for a phone to show them.
import { api, button, element } from "./elements.js";

export const listNotifiers = async () => (await api("GET", "notifiers")).notifiers;

/** A button that sends a test, and the place where its outcome is told. */
export function tester({ id, name }) {
  const outcome = element("small", { role: "status" });
  const test = async () => {
    outcome.textContent = "";
    const { problem } = await api("POST", `notifiers/${id}/test`);
    Object.assign(outcome, { textContent: problem ?? "The test was sent.", className: problem ? "trouble" : "" });
  };
  return [button("Test", test, { ariaLabel: `Test ${name}` }), outcome];
}
