// The tool inventory, with holders and waiting lines, and the workers.
import { catalog, fleet, inventory } from "./catalog.js";
import { h } from "./dom.js";
import { between, count, plural, span, words } from "./format.js";
import { jobLink } from "./mentions.js";
import { disclosure, empty, part, placeholder } from "./widgets.js";

const NAMED = 3;
const MOST_CELLS = 16;
const HOLDING = new Map([
  ["reserved", "Reserved"],
  ["confirming", "Approving"],
  ["running", "Running"],
  ["held", "Holding"],
]);

function meter(used, capacity) {
  const cells = Math.min(capacity, MOST_CELLS);
  const filled = Math.ceil((used * cells) / capacity);
  return h(
    "div.meter",
    { "aria-hidden": true },
    Array.from({ length: cells }, (_, index) => h("i", { class: index < filled && "on" })),
  );
}

function line(entries, total, label, key) {
  const item = (entry, index) =>
    h(
      "li",
      { key: entry.job_id, title: [entry.tool, entry.slot].filter(Boolean).join(" on ") },
      h("span.place", label(entry, index)),
      jobLink(entry.job_id),
      h(
        "small",
        entry.slot && `${entry.host ? `${entry.host}/` : ""}${entry.slots.join(",")} · `,
        span(between(entry.since)),
      ),
    );
  const rest = () => [
    h(
      "ul.line",
      entries.slice(NAMED).map((entry, index) => item(entry, index + NAMED)),
    ),
    total > entries.length && h("small", `and ${count(total - entries.length)} behind them`),
  ];
  return (
    total > 0 && [
      h("ul.line", entries.slice(0, NAMED).map(item)),
      total > NAMED && disclosure(key, `${count(total - NAMED)} more`, rest),
    ]
  );
}

function traits(tool) {
  return [tool.confirm && "may need approval", tool.rate && `at most ${tool.rate}`].filter(Boolean).join(", ");
}

/** A lock's holders, and then its wait queue. */
export const lineOf = ({ holders, waiters, waiting }, key) => [
  line(holders, holders.length, ({ state }) => HOLDING.get(state) ?? words(state), `${key}:holders`),
  line(waiters, waiting, (_, index) => `In line ${index + 1}`, `${key}:line`),
];

export function heldKeys() {
  const item = ({ key, holder, waiting }) =>
    h(
      "li",
      { key: `${key} ${holder.job_id}` },
      h("span.tag.clip", { title: `${holder.tool}: ${key}` }, key),
      jobLink(holder.job_id),
      h("small", waiting > 0 && `${count(waiting)} in line · `, span(between(holder.since))),
    );
  const more = catalog.keys_held - catalog.keys.length;
  return [h("ul.line", catalog.keys.map(item)), more > 0 && h("small", `and ${count(more)} more`)];
}

function lock(use, type, about) {
  const { name, capacity, in_use } = use;
  const usage = capacity === null ? "No limit" : `${in_use} of ${capacity} in use`;
  return h(
    "li.resource",
    { key: `${type}:${name}`, "aria-label": name },
    h("header", h("strong.clip", { title: use.description }, name), h("small", usage)),
    about && h("small", about),
    capacity > 0 && meter(in_use, capacity),
    lineOf(use, `${type}:${name}`),
  );
}

function tools() {
  if (!inventory.loaded) return placeholder(inventory, "the tools");
  if (!catalog.tools.length && !catalog.groups.length) {
    return empty(
      "lock",
      "No tools",
      h("p", "Add one with ", h("code", "@app.tool"), " to see who holds it and who waits."),
    );
  }
  const members = (group) => catalog.tools.filter((tool) => tool.group === group.name).map((tool) => tool.name);
  const alone = catalog.tools.filter((tool) => !tool.group);
  const scarce = alone.filter((tool) => tool.capacity !== null || tool.rate || tool.waiting);
  const free = alone.filter((tool) => !scarce.includes(tool));
  const tag = (tool) =>
    h("li.tag", { title: [tool.description, words(traits(tool))].filter(Boolean).join("\n") }, tool.name);
  return h(
    "ul",
    catalog.groups.map((group) =>
      lock(group, "group", members(group).length > 0 && `Shared by ${members(group).join(", ")}`),
    ),
    scarce.map((tool) => lock(tool, "tool", words(traits(tool)))),
    catalog.keys.length > 0 && h("li.resource", { "aria-label": "Keys" }, h("small", "Keys that are held"), heldKeys()),
    free.length > 0 && h("li.resource", h("small", "With no limit"), h("ul.tags", free.map(tag))),
  );
}

function worker({ name, jobs, concurrency, draining, queues, pool, started_at }) {
  return h(
    "li.resource",
    { key: name },
    h(
      "header",
      h("strong.clip", { title: name }, name),
      h("small", draining ? "Draining" : `${jobs.length} of ${concurrency} busy`),
    ),
    h("small", `Up ${span(between(started_at))}, ${pool}. Serves ${queues.join(", ")}`),
    meter(jobs.length, concurrency),
  );
}

function workers() {
  if (!fleet.loaded) return placeholder(fleet, "the workers");
  if (catalog.workers.length) return h("ul", catalog.workers.map(worker));
  return empty("fleet", "No workers", h("p", "Jobs will wait until you run ", h("code", "workyard worker"), "."));
}

function queue({ name, depth, workers }) {
  const served = workers ? plural(workers, "worker") : h("span.badge", { "data-tone": "attention" }, "No worker");
  return h(
    "tr",
    { key: name },
    h("th", { scope: "row" }, name),
    h("td", depth ? `${count(depth)} ready` : "Empty"),
    h("td", served),
  );
}

export function fleetView() {
  return h(
    "section.fleet",
    { "aria-label": "Fleet", tabindex: 0 },
    part("Tools", null, tools()),
    part("Workers", null, workers()),
    catalog.queues.length > 0 && part("Queues", null, h("table.queues", h("tbody", catalog.queues.map(queue)))),
  );
}
