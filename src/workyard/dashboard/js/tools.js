// Each group and limited tool: its slots over time, its line, and its capacity.
import { get } from "./api.js";
import { catalog, inventory } from "./catalog.js";
import { h } from "./dom.js";
import { heldKeys, lineOf } from "./fleet.js";
import { between, clock, duration } from "./format.js";
import { lanesView, slotLabel, usesOf } from "./lanes.js";
import { Source } from "./live.js";
import { jobLink } from "./mentions.js";
import { operate, pathOf } from "./operate.js";
import { may } from "./role.js";
import { filter, route, setFilters } from "./route.js";
import { asNumber, setting } from "./setting.js";
import { action, disclosure, empty, part, placeholder, switcher } from "./widgets.js";

const PERIODS = [
  ["120", "2 minutes"],
  ["600", "10 minutes"],
  ["3600", "Hour"],
];
const LISTED = 10;

let past = new Map();
let loadedFor = null;
const period = () => PERIODS.find(([name]) => name === filter("seconds"))?.[0] ?? "600";

const locks = () => [
  ...catalog.groups.map((lock) => ({ lock, path: pathOf("groups", lock.name) })),
  ...catalog.tools.filter((tool) => tool.capacity !== null).map((lock) => ({ lock, path: pathOf("tools", lock.name) })),
];

const source = new Source(
  async () => {
    const seconds = (loadedFor = period());
    past = new Map(await Promise.all(locks().map(async ({ path }) => [path, await get(`${path}/uses`, { seconds })])));
  },
  (event) => event.type.startsWith("tool."),
  () => route.view === "tools" && inventory.loaded,
);

function slotButton(path, { name, host, disabled }) {
  const [change, label] = disabled ? ["enable", "Enable"] : ["disable", "Disable"];
  const act = () => operate(`${label}d ${slotLabel(host, name)}`, `${path}/${change}`, { slot: name, host });
  if (!may("operate")) return disabled && h("small", "Disabled");
  return action(label, act, { key: change, class: "quiet", "aria-label": `${label} ${slotLabel(host, name)}` });
}

function recentUses(lock, path) {
  const item = ({ job_id, slots, since, until }) =>
    h(
      "li",
      h("time", clock(since)),
      jobLink(job_id),
      h("small", [...slots, duration(between(since, until))].join(" · ")),
    );
  const list = () => h("ul.line", usesOf(lock, past.get(path)).slice(-LISTED).reverse().map(item));
  return past.get(path).uses.length > 0 && disclosure(`${path}:uses`, "Latest uses", list);
}

function lockView({ lock, path }) {
  const { name, capacity, in_use, last_day } = lock;
  const day =
    last_day?.busy_share != null &&
    `${Math.round(100 * last_day.busy_share)}% busy, with a mean wait of ${duration(1000 * last_day.mean_wait_seconds)}`;
  const save = (text) => operate(`Changed ${name}`, `${path}/capacity`, { capacity: asNumber(text) });
  const reasons = (lock.slot_use ?? []).filter(({ disabled }) => disabled?.reason);
  return part(
    name,
    h("small", [`${in_use} of ${capacity} in use`, day].filter(Boolean).join(". ")),
    h(
      "div.resource",
      past.has(path) && lanesView(lock, past.get(path), (slot) => slotButton(path, slot)),
      reasons.map(({ host, name, disabled }) =>
        h("p.note", `${slotLabel(host, name)} is disabled: ${disabled.reason}`),
      ),
    ),
    h(
      "div.resource.halves",
      h("div", lineOf(lock, `screen:${path}`), past.has(path) && recentUses(lock, path)),
      setting(path, lock.capacity_set ? "Capacity (empty goes back to the app's)" : "Capacity", capacity, save),
    ),
  );
}

export function toolsView() {
  if (!source.error && inventory.loaded && loadedFor !== period()) source.refresh();
  const choose = (value) => setFilters({ seconds: value });
  const none = empty("lock", "No limited tools", h("p", "Give a tool a capacity or a group to see who holds it."));
  return [
    h("header.heading", h("h2", "Tools"), switcher("Period", PERIODS, period(), choose)),
    !inventory.loaded ? placeholder(inventory, "the tools") : locks().length ? locks().map(lockView) : none,
    catalog.keys.length > 0 && part("Keys that are held", null, h("div.resource", heldKeys())),
  ];
}
