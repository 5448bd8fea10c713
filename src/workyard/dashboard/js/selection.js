// Which jobs the address selects, as the API's filters.
import { filter, filters } from "./route.js";

export const TABS = [
  { name: "", label: "All" },
  { name: "running", label: "Running", statuses: ["running", "compensating"] },
  { name: "queued", label: "Queued", statuses: ["queued"] },
  { name: "waiting", label: "Waiting", statuses: ["waiting", "waiting_lock", "waiting_confirm", "waiting_input"] },
  { name: "done", label: "Done", statuses: ["completed", "partial_success"] },
  { name: "failed", label: "Failed", statuses: ["failed"] },
  { name: "canceled", label: "Canceled", statuses: ["canceled"] },
];
export const FILTERS = ["status", "kind", "label", "q", "parent", "error_code", "since", "until"];

// `name:value`, `name: value`, or a word. Quotes keep spaces and colons together.
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const TERM = new RegExp(String.raw`(?:(${QUOTED}|[^\s:",]+):\s*)?(${QUOTED}|[^\s"]+)`, "g");
export const quote = (text) => (/^[^\s:",]+$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`);
const unquote = (text) => (text.startsWith('"') ? text.slice(1, -1).replace(/\\(.)/g, "$1") : text.replace(/,$/, ""));

function labelTerm(label) {
  const [name, ...value] = label.split(":");
  return value.length ? `${quote(name)}:${quote(value.join(":"))}` : label;
}

export const currentTab = () => TABS.find((tab) => tab.name === filter("status")) ?? TABS[0];

/** What the search box holds. A link may give labels as `label`, and what is typed is `q`. */
export const searchText = () => [...filters("label").map(labelTerm), ...filters("q")].join(" ");

export function selection() {
  const terms = [...searchText().matchAll(TERM)];
  const loose = terms.filter(([, name]) => !name).map(([, , word]) => unquote(word));
  return {
    status: currentTab().statuses,
    kind: filter("kind"),
    label: terms.filter(([, name]) => name).map(([, name, value]) => `${unquote(name)}:${unquote(value)}`),
    search: loose.join(" ").trim(),
    parent_id: filter("parent"),
    error_code: filter("error_code"),
    since: filter("since"),
    until: filter("until"),
  };
}

/** Whether anything but the status narrows the list. */
export const narrowed = () => Object.entries(selection()).some(([name, value]) => name !== "status" && value.length);
