// The list of jobs, with its filters and pages.
import { get } from "./api.js";
import { attentionView } from "./attention.js";
import { bulkButtons } from "./bulk.js";
import { catalog, fleet, unservedQueues } from "./catalog.js";
import { h } from "./dom.js";
import { between, count, duration, holdOf, moment, plural, shortId, span, titleOf, waitOf, words } from "./format.js";
import { icon } from "./icons.js";
import { Source, movesJob, onEvent } from "./live.js";
import { may } from "./role.js";
import { filter, filters, go, jobHref, route, setFilters } from "./route.js";
import { FILTERS, TABS, currentTab, narrowed, quote, searchText, selection } from "./selection.js";
import { openStart } from "./start.js";
import { button, callout, empty, placeholder, statusBadge, statusMark, timeAgo } from "./widgets.js";

const PAGE = 25;
const BLINK = 4000;

let page = { items: [] };
let counts = {};
let held = false;
const justEnded = new Set();

/** The cursors of the pages up to this one. */
const cursors = () => filters("page");
const query = () => ({ ...selection(), cursor: cursors().at(-1) });
const total = (statuses = Object.keys(counts)) => statuses.reduce((sum, status) => sum + (counts[status] ?? 0), 0);

export const needingYou = () => total(["waiting_confirm", "waiting_input"]);

onEvent(({ type, job_id }) => {
  if (!["job.completed", "job.partial_success", "job.failed"].includes(type)) return;
  justEnded.add(job_id);
  setTimeout(() => justEnded.delete(job_id), BLINK);
});

/** Whether showing `fresh` would pull the rows from under someone's pointer or keyboard. */
function disturbs(fresh) {
  const list = document.querySelector("#jobs");
  const has = ({ items }, id) => items.some((job) => job.id === id);
  const focused = list?.querySelector(":focus-visible")?.dataset.job;
  const pointing = matchMedia("(hover: hover)").matches && list?.matches(":hover");
  const arrivals = fresh.items.filter((job) => !has(page, job.id)).length;
  return arrivals > 0 && ((focused && !has(fresh, focused)) || (pointing && (held || arrivals > 3)));
}

const list = new Source(async () => {
  const asked = JSON.stringify(query());
  let fresh = await get("jobs", { ...query(), limit: PAGE });
  const hold = page.asked === asked && page.items.length > 0 && Boolean(disturbs(fresh));
  if (hold) {
    const until = new Date(Date.parse(page.items[0].created_at) + 1).toISOString();
    fresh = await get("jobs", { ...query(), limit: PAGE, until });
  }
  if (asked === JSON.stringify(query())) [page, held] = [{ ...fresh, asked }, hold];
}, movesJob);

new Source(async () => {
  counts = await get("counts");
  document.title = needingYou() ? `(${count(needingYou())}) Workyard` : "Workyard";
}, movesJob);

// One index has the count of a single filter. Several take a scan, so those are not counted at each event.
// Words and error codes have no index at all, so those are counted only on request.
let matching = {};
let toCount = null;
const countsItself = () => !(selection().search || selection().error_code) || toCount === JSON.stringify(selection());
const matches = new Source(
  async () => {
    const asked = JSON.stringify(selection());
    if (matching.asked === asked && Date.now() < matching.freshUntil) return;
    const began = Date.now();
    const found = await get("jobs/count", selection());
    matching = { ...found, asked, freshUntil: Date.now() + 20 * (Date.now() - began) };
  },
  movesJob,
  () => narrowed() && countsItself() && Boolean(page.next_cursor || cursors().length),
);

function totalShown() {
  if (page.asked !== JSON.stringify(query())) return null;
  if (!page.next_cursor && !cursors().length) return page.items.length;
  if (!narrowed()) return total(currentTab().statuses);
  matches.catchUp();
  return matching.asked === JSON.stringify(selection()) ? matching.count : null;
}

function countAll() {
  toCount = JSON.stringify(selection());
  matches.refreshNow();
}

let followed;

/** Load the list that the address now names. */
export function followFilters() {
  if (followed === JSON.stringify(query())) return;
  followed = JSON.stringify(query());
  list.error = null;
  list.refreshNow();
  matches.refresh();
}

const show = (values, series) => setFilters({ page: [], ...values }, series);
const clearFilters = () => show(Object.fromEntries(FILTERS.map((name) => [name, ""])));

function openById(event) {
  event.preventDefault();
  const id = searchText().trim();
  if (/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(id)) go(jobHref(id));
}

// Filters that only a link sets.
const CHIPS = {
  parent: (id) => `Children of ${shortId(id)}`,
  error_code: (code) => code,
  since: (time) => `From ${Date.parse(time) ? moment(time) : time}`,
  until: (time) => `Before ${Date.parse(time) ? moment(time) : time}`,
};

function filterForm() {
  const oninput = ({ target }) => show({ q: target.value, label: "" }, "typing");
  const names = new Set([...catalog.kinds.map((kind) => kind.name), filter("kind")].filter(Boolean));
  const chip = ([name, describe]) =>
    filter(name) &&
    button([describe(filter(name)), icon("close")], () => show({ [name]: "" }), { title: "Remove this filter" });
  return h(
    "form.filters",
    { role: "search", onsubmit: openById },
    Object.entries(CHIPS).map(chip),
    h(
      "div.search",
      icon("search"),
      h("input.input", {
        type: "search",
        value: searchText(),
        oninput,
        placeholder: "Title, id or name:value",
        "aria-label": "Find by title, id or label",
      }),
    ),
    h(
      "select.input",
      { "aria-label": "Filter by kind", value: filter("kind"), oninput: ({ target }) => show({ kind: target.value }) },
      h("option", { value: "" }, "All kinds"),
      [...names].map((name) => h("option", { key: name, value: name }, name)),
    ),
  );
}

function tabs() {
  // The counts are of all jobs, so they would mislead beside a narrower list.
  const counted = !narrowed();
  return h(
    "div.tabs",
    { role: "group", "aria-label": "Filter by status" },
    TABS.map((tab) =>
      h(
        "button.tab",
        { type: "button", "aria-pressed": tab === currentTab(), onclick: () => show({ status: tab.name }) },
        tab.label,
        counted && total(tab.statuses) > 0 && h("span", " ", count(total(tab.statuses))),
      ),
    ),
  );
}

function detail(job) {
  if (job.status === "failed" && job.error) return job.error.message;
  if (holdOf(job)) return holdOf(job)[0];
  if (waitOf(job)) return waitOf(job);
  if (job.progress?.total && !job.finished_at) return `${count(job.progress.done)} of ${count(job.progress.total)}`;
  if (!job.started_at) return "";
  return job.finished_at ? `took ${duration(between(job.started_at, job.finished_at))}` : words(job.phase);
}

export function jobRow(job) {
  const props = {
    href: jobHref(job.id),
    "data-job": job.id,
    "data-status": job.status,
    "aria-current": route.job === job.id,
  };
  const labels = Object.entries(job.labels).filter(([name]) => name !== "conversation");
  const facts = [
    h("code", shortId(job.id)),
    job.kind,
    job.priority !== "normal" && `${job.priority} priority`,
    detail(job),
  ];
  return h(
    "li",
    { key: job.id },
    h(
      "a.row",
      { ...props, class: job.finished_at && justEnded.has(job.id) && "blink" },
      statusMark(job),
      h(
        "span.row-text",
        h("span.row-title.clip", titleOf(job)),
        h(
          "span.facts.clip",
          facts.filter(Boolean).map((fact) => h("span", fact, " ")),
        ),
      ),
      h(
        "span.row-labels",
        labels.slice(0, 2).map((label) => h("span.tag.clip", label.join(":"))),
      ),
      statusBadge(job),
      timeAgo(job.created_at),
    ),
  );
}

function rows() {
  const current = page.asked === JSON.stringify(query());
  if (!list.loaded || (!current && list.error)) return placeholder(list, "the jobs");
  if (page.items.length)
    return h(
      "ul.rows",
      { id: "jobs", "aria-busy": !current, onmouseleave: () => held && list.refreshNow() },
      page.items.map(jobRow),
    );
  if (!current) return placeholder(list, "the jobs");
  if (cursors().length || currentTab().name || narrowed()) {
    return empty(
      "search",
      "No jobs match",
      h("p", "Those that do will appear here."),
      filter("q") &&
        selection().label.length > 0 &&
        button("Search titles instead", () => show({ q: quote(filter("q")) })),
      button("Clear filters", clearFilters),
    );
  }
  const hint = h(
    "p",
    "Ask in the chat, fill in a form, or run ",
    h("code", "workyard start"),
    ". Jobs appear here as they happen.",
  );
  return empty("jobs", "No jobs yet", hint, may("start") && button("Start a job", openStart));
}

function pager() {
  const turn = (label, allowed, pages) =>
    button(label, () => allowed && page.asked === JSON.stringify(query()) && show({ page: pages }), {
      "aria-disabled": !allowed,
    });
  const [paged, all] = [Boolean(cursors().length || page.next_cursor), totalShown()];
  return (
    (paged || page.items.length > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h(
        "span",
        [all !== null && plural(all, "job"), paged && `Page ${cursors().length + 1}`].filter(Boolean).join(". "),
      ),
      paged && !countsItself() && button("Count all", countAll, { class: "quiet" }),
      bulkButtons(),
      paged && turn([icon("back"), "Newer"], cursors().length > 0, cursors().slice(0, -1)),
      paged && turn(["Older", icon("next")], Boolean(page.next_cursor), [...cursors(), page.next_cursor]),
    )
  );
}

export function unservedNotice(queue) {
  const command = h("code", `workyard worker --queues ${queue.name}`);
  const waiting = `${plural(queue.depth, "job")} waiting for ${span(queue.oldest_seconds * 1000)}. Start one with `;
  return callout("attention", `No worker is serving queue “${queue.name}”.`, h("p", waiting, command));
}

export function boardView() {
  return h(
    "section.board",
    { id: "board", "aria-label": "Board", tabindex: -1 },
    h("div.warnings", !fleet.error && unservedQueues().map(unservedNotice)),
    attentionView(needingYou()),
    h(
      "section",
      { "aria-label": "Jobs", tabindex: -1 },
      h(
        "header.heading",
        h("h2", "Jobs"),
        held && h("small", "Newer jobs are held back while you are on the list"),
        filterForm(),
      ),
      h("div.card.list", tabs(), rows(), pager()),
    ),
  );
}
