// Puts a refusal, which is written for a programmer, into the words of the form that caused it.

const STOCK_MESSAGES = [
  [/^List should have at least 1 item.*/, "Choose at least one."],
  [/^List should have at most (\d+) items?.*/, "There can be at most $1."],
  [/^(String should have at least 1 character|Field required)/, "Fill this in."],
  [/^String should have at most (\d+) characters?/, "Use at most $1 characters."],
  [/^String should match pattern.*/, "Some of these characters are not allowed."],
  [/^Input should be greater than or equal to (.+)/, "The least is $1."],
  [/^Input should be less than or equal to (.+)/, "The most is $1."],
  [/^Input should be a valid .*/, "This is not a valid value."],
  [/^Input should/, "It should"],
  [/^(Not Found|Method Not Allowed)$/, "The service does not know that name or address."],
];

/** The words beside a field, unless its data-label has shorter ones. */
export function labelOf(field) {
  const isText = ({ nodeType }) => nodeType === Node.TEXT_NODE;
  return field?.dataset?.label ?? [...(field?.labels?.[0]?.childNodes ?? [])].find(isText)?.textContent.trim();
}

function reworded(problem, form) {
  const [, path, message] = problem.match(/^(?:([a-z_]+(?:\.[^:]+)?): )?(.*)$/s);
  const labelFor = (name) => labelOf(form?.elements.namedItem(name));
  const [stock, plain] = STOCK_MESSAGES.find(([pattern]) => pattern.test(message)) ?? ["", ""];
  const words = message.replace(stock, plain).replace(/`(\w+)`/g, (_, name) => `“${labelFor(name) ?? name}”`);
  if (!path) return words;
  const names = path.split(".").filter(isNaN);
  return `${names.map(labelFor).findLast(Boolean) ?? names.at(-1).replaceAll("_", " ")}: ${words}`;
}

export function inWords({ status, message }, form) {
  if (!status) return message;
  return message.split(/; (?=[a-z_]+(?:\.[^:]+)?: )/).map((problem) => reworded(problem, form)).join(" ");
}
