// Retry, cancel or delete every job that the list's filters select.
import { get, post } from "./api.js";
import { h, redraw } from "./dom.js";
import { plural, shortId, words } from "./format.js";
import { refreshAll } from "./live.js";
import { may } from "./role.js";
import { go, jobHref } from "./route.js";
import { TABS, currentTab, narrowed, selection } from "./selection.js";
import { action, button, formError } from "./widgets.js";

const statusesOf = (...tabs) => TABS.filter(({ name }) => tabs.includes(name)).flatMap(({ statuses }) => statuses);
const ACTIONS = {
  retry: { on: ["failed", "partial_success", "canceled"], effect: "Each goes on from its last checkpoint." },
  cancel: { on: statusesOf("running", "queued", "waiting"), effect: "Their children stop too, and compensations run." },
  delete: { on: statusesOf("done", "failed", "canceled"), effect: "Their results, logs and files are gone for good." },
};

let asked = null;
const dialog = () => document.querySelector("#bulk");

// From the tab All, a retry must not revive what someone canceled on purpose.
const statusesFor = (name) =>
  currentTab().statuses?.filter((status) => ACTIONS[name].on.includes(status)) ??
  (name === "retry" ? ["failed"] : ACTIONS[name].on);

async function ask(name) {
  const given = Object.entries({ ...selection(), status: statusesFor(name) }).filter(([, value]) => value?.length);
  const mine = (asked = { name, filters: Object.fromEntries(given), count: null, busy: false, error: null });
  redraw(() => dialog().showModal());
  try {
    Object.assign(mine, await get("jobs/count", mine.filters));
  } catch (error) {
    mine.error = error.message;
  }
  redraw();
}

async function confirm() {
  if (asked.busy) return;
  asked.busy = true;
  try {
    // `as_of` leaves out what has changed since the count, and so also makes it harmless to confirm twice.
    const job = await post(`bulk/${asked.name}`, { ...asked.filters, as_of: asked.as_of });
    dialog().close();
    go(jobHref(job.id));
    refreshAll();
  } catch (error) {
    Object.assign(asked, { busy: false, error: error.message });
  }
  redraw();
}

export const bulkButtons = () =>
  may("manage") &&
  Boolean(narrowed() || currentTab().name) &&
  Object.keys(ACTIONS)
    .filter((name) => statusesFor(name).length)
    .map((name) => button(`${words(name)} all…`, () => ask(name), { key: name, class: "quiet" }));

function body({ name, filters, count, busy, error }) {
  const { parent_id, ...shown } = filters;
  const facts = Object.entries({ ...shown, ...(parent_id && { parent: shortId(parent_id) }) });
  const title = count === null ? "Counting…" : count ? `${words(name)} ${plural(count, "job")}?` : `Nothing to ${name}`;
  return [
    h("header", h("h2", { id: "bulk-title" }, title)),
    h(
      "div.dialog-body",
      h(
        "dl.details",
        facts.map(([what, value]) => [h("dt", words(what)), h("dd", [value].flat().join(", "))]),
      ),
      h("p", ACTIONS[name].effect),
    ),
    h(
      "footer",
      formError(error),
      button("Close", () => dialog().close()),
      count > 0 &&
        action(`${words(name)} ${plural(count, "job")}`, confirm, { class: "danger", "aria-disabled": busy }),
    ),
  ];
}

export const bulkView = () =>
  h(
    "dialog.dialog",
    { id: "bulk", "aria-labelledby": "bulk-title", onclose: () => (asked = null) },
    asked && body(asked),
  );
