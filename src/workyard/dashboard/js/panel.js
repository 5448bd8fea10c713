// The panel of one job.
import { LOG_LINES, conversationView, errorsView, logView, planView } from "./activity.js";
import { get, jobPath, post } from "./api.js";
import { jobRow, unservedNotice } from "./board.js";
import { kindNamed, unservedQueues } from "./catalog.js";
import { readConversation } from "./chat.js";
import { focusSoon, h, redraw } from "./dom.js";
import {
  between,
  canRetry,
  count,
  dollars,
  duration,
  moment,
  plural,
  shortId,
  statusOf,
  titleOf,
  words,
} from "./format.js";
import { icon } from "./icons.js";
import { Source, movesJob, refreshAll } from "./live.js";
import { jobLink } from "./mentions.js";
import { announce, complain, toast } from "./notices.js";
import { questionView } from "./question.js";
import { resultView } from "./result.js";
import { may } from "./role.js";
import { go, jobHref, listHref, route, viewHref } from "./route.js";
import { TABS } from "./selection.js";
import { inputOf, runAgain } from "./start.js";
import { Story } from "./story.js";
import { Talk, threadView } from "./thread.js";
import { timelineView } from "./timeline.js";
import { compensationsView, editsView, pathView, progressView, waitView } from "./waits.js";
import { action, button, callout, empty, iconButton, placeholder, section, statusBadge, timeAgo } from "./widgets.js";

const CHILDREN = 10;

/** The newest, after those that failed. */
async function readChildren(parent_id) {
  const counts = await get("counts", { parent_id });
  const read = async (status) => (await get("jobs", { parent_id, status, limit: CHILDREN })).items;
  const [failed, newest] = await Promise.all([
    counts.failed ? read("failed") : [],
    Object.values(counts).some(Boolean) ? read() : [],
  ]);
  const others = newest.filter((job) => !failed.some(({ id }) => id === job.id));
  return { counts, items: [...failed, ...others].slice(0, CHILDREN) };
}

class Panel {
  job = null;
  result = null;
  story = new Story();
  talk = new Talk();
  checkpoints = [];
  errors = [];
  chat = [];
  children = { items: [], counts: {} };
  compensations = [];
  /** What is typed for each signal. */
  signals = Object.create(null);
  logLines = LOG_LINES;
  busy = false;
  #recordsStale = true;
  #watch;

  constructor(id) {
    this.id = id;
    const shownChild = (event) => this.children.items.some((child) => child.id === event.job_id) && movesJob(event);
    const movesLine = (event) => this.job?.status === "waiting_lock" && movesJob(event);
    const startsToWrite = () => this.job?.status === "running" && !this.job.streams;
    this.#watch = setInterval(() => startsToWrite() && !document.hidden && this.source.refresh(), 1000); // text sends no event
    this.source = new Source(
      () => this.#load(),
      (event) => event.job_id === id || event.data?.parent_id === id || shownChild(event) || movesLine(event),
    );
    this.source.refresh();
  }

  async #load() {
    const read = (...path) => get(jobPath(this.id, ...path));
    const job = await read();
    // Events are read from the job's own record, after the last one seen, so an outage leaves no gap and no double.
    for (let more = true; more;) {
      const page = await get(jobPath(this.id, "events"), { after: this.story.lastId });
      for (const event of page.items) this.story.add(event);
      this.#recordsStale ||= page.items.some((event) => /^(job\.|phase\.|tool\.finished)/.test(event.type));
      more = page.items.length > 0 && page.next_cursor;
    }
    if (!job.finished_at) this.result = null;
    else if (!this.result || job.finished_at !== this.job?.finished_at) {
      const result = await read("result");
      this.result = result.artifacts ? result : null; // it may have been retried meanwhile
    }
    if (this.job && this.job.status !== job.status && job.finished_at)
      announce(`${titleOf(job)}: ${statusOf(job).label}`);
    this.job = job;
    redraw();
    if (this.#recordsStale) {
      const pages = await Promise.all([read("checkpoints"), read("errors"), read("compensations")]);
      [this.checkpoints, this.errors, this.compensations] = pages.map((page) => page.items);
      this.#recordsStale = false;
    }
    if (this === panel) await this.talk.load(job);
    this.children = await readChildren(this.id);
    // Anyone may set this label, so it need not name a conversation that can be read.
    if (job.labels.conversation) this.chat = await readConversation(job.labels.conversation).catch(() => this.chat);
  }

  close() {
    clearInterval(this.#watch);
    this.source.close();
    this.talk.close();
  }

  async act(action, body) {
    if (this.busy) return;
    this.busy = true;
    try {
      this.job = await post(jobPath(this.id, action), body);
      announce(`${titleOf(this.job)}: ${statusOf(this.job).label}`);
    } catch (error) {
      complain(`Could not ${action} the job. ${error.message}`);
    }
    this.busy = false;
    refreshAll();
  }

  retry = (step) => this.act("retry", { after_step: step });
}

let panel = null;
let opener = null;

/** Open or close the panel as the address says, taking the keyboard's focus there and back. */
export function followRoute() {
  if (route.job === (panel?.id ?? null)) return;
  if (!document.activeElement?.closest(".panel")) opener = document.activeElement;
  panel?.close();
  panel = route.job && new Panel(route.job);
  if (panel) focusSoon(".panel");
  else
    redraw(() => (opener?.isConnected && opener !== document.body ? opener : document.querySelector("#board")).focus());
}

export const closePanel = () => go(viewHref(route.view));

async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.origin + location.pathname + jobHref(panel.id, "jobs"));
    toast("Link copied");
  } catch {
    complain("This browser did not allow copying. The address bar has the link.");
  }
}

function header({ job, id, busy }) {
  const control = (key, label, onclick, props) =>
    may("steer") && action(label, onclick, { key, "aria-disabled": busy, ...props });
  return h(
    "header.panel-bar",
    job && statusBadge(job),
    h("code", { title: id }, shortId(id)),
    h("span.spacer"),
    job &&
      !job.finished_at &&
      !job.question?.choices.includes("cancel") &&
      control("cancel", "Cancel job", () => panel.act("cancel"), {
        class: "danger",
        "aria-disabled": busy || job.cancel_requested,
      }),
    job && canRetry(job) && control("retry", [icon("retry"), "Retry"], () => panel.retry()),
    iconButton("link", "Copy link", copyLink),
    iconButton("close", "Close job", closePanel),
  );
}

function childrenView({ id, children: { items, counts } }) {
  const tally = ["failed", "canceled", "running", "waiting", "queued", "done"].map((name) => {
    const total = TABS.find((tab) => tab.name === name).statuses.reduce((sum, status) => sum + counts[status], 0);
    const link = { href: listHref({ parent: id, status: name }), "data-tone": name === "failed" ? "bad" : "neutral" };
    return total > 0 && [h("a.badge", link, `${count(total)} ${name}`), " "];
  });
  const more = items.length === CHILDREN && h("a", { href: listHref({ parent: id }) }, "List all child jobs");
  return items.length > 0 && section("Child jobs", h("span.tally", tally), h("ul.rows.card", items.map(jobRow)), more);
}

function runAgainButton({ job, checkpoints: [first], story }) {
  const possible = may("start") && job.finished_at && first?.step === 0 && kindNamed(job.kind);
  const edited = job.kind === "tool" && story.edited.at(-1);
  const again = () => runAgain(job, { ...inputOf(job, first.state), ...(edited && { args: edited.args }) });
  return possible && button("Run again with changes", again, { class: "quiet" });
}

function details(job) {
  const { usage } = job;
  const labels = Object.entries(job.labels).map(([name, value]) =>
    h("a.tag", { href: listHref({ label: `${name}:${value}` }) }, `${name}:${value}`),
  );
  const facts = [
    ["Id", h("code", job.id)],
    ["Parent", job.parent_id && jobLink(job.parent_id)],
    ["Created", moment(job.created_at)],
    ["Priority", words(job.priority)],
    ["Key", job.key],
    ["Queue", job.queue],
    ["Worker", job.worker],
    [
      "Model",
      usage?.model_calls &&
        `${plural(usage.model_calls, "call")}, ${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out`,
    ],
    ["Cost", typeof usage?.cost === "number" && dollars(usage.cost)],
    ["Budget", job.budget && `${dollars(job.budget.spent)} of ${dollars(job.budget.limit)}, with its children`],
    [
      "Trace",
      job.trace_id &&
        (job.trace_url
          ? h("a", { href: job.trace_url, target: "_blank", rel: "noopener" }, job.trace_id)
          : h("code", job.trace_id)),
    ],
    ["Labels", labels.length && labels],
  ];
  return section(
    "Details",
    null,
    h(
      "dl.details",
      facts.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
    ),
  );
}

// What follows a job's title and question, in order. Each is given the panel, and may return nothing.
const SECTIONS = [
  progressView,
  editsView,
  threadView,
  ({ job, result, story }) => resultView(job, job.finished_at && result, story),
  planView,
  conversationView,
  childrenView,
  compensationsView,
  logView,
  pathView,
  timelineView,
  errorsView,
  ({ job }) => details(job),
];

function body() {
  const { job, source, story } = panel;
  if (source.error?.status === 404) {
    return empty(
      "search",
      "No such job",
      h("p", "It may have expired: finished jobs are kept for a limited time."),
      button("Back to the board", closePanel),
    );
  }
  if (!job) return placeholder(source, "this job");
  const took =
    job.started_at && job.finished_at && h("span", `took ${duration(between(job.started_at, job.finished_at))}`);
  const starved = !job.finished_at && unservedQueues().find((queue) => queue.name === job.queue);
  const tone = job.status === "failed" ? "bad" : job.status === "canceled" ? "neutral" : "attention";
  return [
    h(
      "div.panel-title",
      h("h2", { dir: "auto" }, titleOf(job)),
      h("p.facts", h("span", job.kind, " "), h("span", timeAgo(job.created_at), " "), took),
      runAgainButton(panel),
    ),
    starved && unservedNotice(starved),
    waitView(panel),
    job.question && h("div.card.asking", { "data-tone": statusOf(job).tone }, questionView(job)),
    job.error && callout(tone, job.status === "canceled" ? "Canceled" : job.error.code, h("p", job.error.message)),
    SECTIONS.map((view) => view(panel)),
  ];
}

export const panelView = () =>
  panel &&
  h("section.panel", { key: panel.id, "aria-label": "Job", tabindex: -1 }, header(panel), h("div.panel-body", body()));
