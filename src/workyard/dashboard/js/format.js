// Values as a person reads them.
const STATUSES = new Map([
  ["queued", ["Queued", "neutral", "queued"]],
  ["running", ["Running", "active", "spinner"]],
  ["waiting_lock", ["In line", "waiting", "lock"]],
  ["waiting_confirm", ["Needs approval", "attention", "alert"]],
  ["waiting_input", ["Needs a reply", "attention", "chat"]],
  ["waiting", ["Waiting", "waiting", "clock"]],
  ["compensating", ["Undoing", "attention", "spinner"]],
  ["completed", ["Completed", "good", "done"]],
  ["partial_success", ["Partly done", "attention", "half"]],
  ["failed", ["Failed", "bad", "failed"]],
  ["canceled", ["Canceled", "neutral", "canceled"]],
]);
const CLOCK = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const MOMENT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const words = (name) =>
  String(name)
    .replace(/_+/g, " ")
    .replace(/\b(api|id|json|sql|svg|url)\b|^./g, (part) => part.toUpperCase());

export function statusOf(job) {
  const [label, tone, icon] = STATUSES.get(job.status) ?? [words(job.status), "neutral", "circle"];
  if (job.cancel_requested && !job.finished_at) return { label: "Canceling", tone: "neutral", icon: "spinner" };
  return { label: job.question?.type === "unknown_outcome" ? "Needs a decision" : label, tone, icon };
}

export const canRetry = (job) => ["failed", "partial_success", "canceled"].includes(job.status);
export const shortId = (id) => id.slice(0, 8);
export const titleOf = (job) => job.title || `${words(job.kind)} job`;
export const count = (number) => (number < 10_000 ? number.toLocaleString("en") : COMPACT.format(number));
export const dollars = (amount) =>
  `$${amount.toLocaleString("en", amount < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (time) => CLOCK.format(new Date(time));
export const moment = (time) => MOMENT.format(new Date(time));
export const asText = (value, indent) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

/** Milliseconds from one time to another, or to now. Never negative, though this clock may lag the server's. */
export const between = (from, to) => Math.max(0, new Date(to ?? Date.now()) - new Date(from));

export function span(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  return `${span(ms)} ${span(ms % (ms < 3_600_000 ? 60_000 : ms < 172_800_000 ? 3_600_000 : 86_400_000))}`;
}

export const ago = (time) => (between(time) < 10_000 ? "just now" : `${span(between(time))} ago`);

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** A time that is still to come, with the date only if it is not today. */
export function until(time) {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return `${today ? clock(time) : moment(time)}, in ${span(between(Date.now(), time))}`;
}

const WAITS = new Map([
  ["delay", "Starts at"],
  ["sleep", "Sleeps until"],
  ["timer", "Waits until"],
  ["backoff", "Tries again at"],
  ["rate", "Waits for a rate limit until"],
]);

/** What a parked job waits for, unless a question or `holdOf` says it. */
export function waitOf({ waiting }) {
  const { reason, signal, place, until: end } = waiting ?? {};
  if (reason === "signal") return `Waits for the signal “${signal}”${end ? ` until ${until(end)}` : ""}`;
  if (reason === "children") return "Waits for its child jobs";
  if (place) return `Number ${count(place)} in line`;
  return end && WAITS.has(reason) && `${WAITS.get(reason)} ${until(end)}`;
}

const HOLDS = new Map([
  ["turn", ["Waiting for its turn", "Keys take turns at the workers."]],
  ["concurrency", ["At its concurrency limit", "It starts when earlier jobs have ended."]],
  ["rate", ["At its rate limit", "It starts when the rate allows."]],
  ["paused", ["Paused", "It goes on when its kind or key is resumed."]],
  ["thread", ["Behind an earlier turn", "It starts when its thread’s earlier jobs have ended."]],
  ["overlap", ["Behind an earlier run", "It starts when its schedule’s earlier job has ended."]],
]);

/** A title and a sentence, for a job that a limit, a pause or a schedule holds back. A tool's rate is not one. */
export const holdOf = ({ status, waiting }) =>
  (status === "queued" || waiting?.reason === "paused") && HOLDS.get(waiting?.reason);
