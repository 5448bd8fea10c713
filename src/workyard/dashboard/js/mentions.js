// Jobs that a view names by id alone. Each is read once, and again when an event says that it has moved.
import { get, jobPath } from "./api.js";
import { h } from "./dom.js";
import { shortId, statusOf, titleOf } from "./format.js";
import { Source, connection, movesJob } from "./live.js";
import { jobHref } from "./route.js";
import { statusMark } from "./widgets.js";

const FORGET_AFTER = 4000; // the page is drawn every second, so by now nothing shows it
const AT_ONCE = 12;
const entries = new Map();

async function read(id, entry) {
  entry.stale = false;
  try {
    const job = await get(jobPath(id));
    const drawn = entry.wantsResult && job.kind === "diagram" && job.finished_at;
    const result = drawn ? await get(jobPath(id, "result")) : null;
    Object.assign(entry, { job, result, epoch: connection.epoch });
  } catch (error) {
    Object.assign(entry, error.status === 404 ? { gone: true, job: null } : { stale: true });
    if (!entry.gone) throw error;
  }
}

const source = new Source(
  async () => {
    for (const [id, entry] of entries)
      if (!document.hidden && Date.now() - entry.shown > FORGET_AFTER) entries.delete(id);
    const due = [...entries].filter(([, entry]) => !entry.gone && (entry.stale || entry.epoch !== connection.epoch));
    due.sort(([, a], [, b]) => Boolean(a.job) - Boolean(b.job));
    await Promise.all(due.slice(0, AT_ONCE).map(([id, entry]) => read(id, entry)));
    if (due.length > AT_ONCE) source.refresh();
  },
  (event) => entries.has(event.job_id) && movesJob(event) && (entries.get(event.job_id).stale = true),
);

/** `{job, result, gone}`, as far as they are known. */
export function mention(id, { wantsResult = false } = {}) {
  const entry = entries.get(id) ?? entries.set(id, {}).get(id);
  if (!entry.shown || (wantsResult && !entry.wantsResult)) {
    Object.assign(entry, { stale: true, wantsResult });
    queueMicrotask(() => source.refresh());
  }
  entry.shown = Date.now();
  return entry;
}

export function jobLink(id) {
  const { job } = mention(id);
  return h(
    "a.job-link",
    { href: jobHref(id), title: job && `${statusOf(job).label}: ${titleOf(job)}` },
    job && statusMark(job),
    job && h("span.clip", titleOf(job), " "),
    h("code", shortId(id)),
  );
}
