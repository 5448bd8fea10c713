// The jobs that are asking something, above everything else on the board.
import { get, jobPath } from "./api.js";
import { h, redraw } from "./dom.js";
import { count, shortId, titleOf } from "./format.js";
import { Source, connection, movesJob, onEvent } from "./live.js";
import { announce } from "./notices.js";
import { isBeingAnswered, questionView } from "./question.js";
import { jobHref, route } from "./route.js";
import { describeClosing } from "./story.js";
import { button, statusBadge } from "./widgets.js";

const FIRST = 3;
const MORE = 10;
const PAGE = 500;
const LINGER = 3000;
const MOST_SINGLE_READS = 20;
const TRUSTED_FOR = 60_000;

/** Every job that needs an answer, by id. It is read whole once, and then only where events say that it changed. */
let needing = new Map();
let whole = { epoch: null, at: 0 };
const moved = new Set();
/** The jobs in line for a tool. They need no answer and may be very many, so they are read as they are asked for. */
let inLine = { items: [] };
let linePages = 1;

let asking = [];
let cards = [];
let shown = FIRST;
/** By question: how a card that is still in its place ended. */
const closings = new Map();

const optional = (job) => job.question.type === "lock";
const expiry = ({ question, created_at }) => Date.parse(question.expires_at ?? created_at);
const soonest = (a, b) => optional(a) - optional(b) || expiry(a) - expiry(b) || a.id.localeCompare(b.id);

onEvent(({ type, job_id, data }) => {
  if (type.startsWith("question.") && data.type !== "lock") moved.add(job_id);
  if (type === "question.closed" && cards.some(({ question }) => question.id === data.question_id))
    closings.set(data.question_id, { ...closings.get(data.question_id), text: describeClosing(data) });
});

async function readPages(status, limit, most = Infinity) {
  const found = { items: [] };
  for (let n = 0; n < most && (n === 0 || found.next_cursor); n++) {
    const page = await get("jobs", { status, limit, cursor: found.next_cursor });
    Object.assign(found, { items: [...found.items, ...page.items], next_cursor: page.next_cursor });
  }
  return found;
}

async function readNeeding() {
  const [ids, { epoch }, trusted] = [[...moved], connection, whole];
  moved.clear();
  whole = { epoch: null, at: 0 }; // in case a read fails
  const listening = connection.state === "live" && !document.hidden && trusted.epoch === epoch;
  if (!listening || ids.length > MOST_SINGLE_READS || Date.now() - trusted.at > TRUSTED_FOR) {
    const { items } = await readPages(["waiting_confirm", "waiting_input"], PAGE);
    [needing, whole] = [new Map(items.map((job) => [job.id, job])), { epoch, at: Date.now() }];
    return;
  }
  const gone = (error) => (error.status === 404 ? null : Promise.reject(error));
  const jobs = await Promise.all(ids.map((id) => get(jobPath(id)).catch(gone)));
  ids.forEach((id, n) => (jobs[n]?.question && !optional(jobs[n]) ? needing.set(id, jobs[n]) : needing.delete(id)));
  whole = trusted;
}

/** A card whose question has closed stays for a moment, so that the next one does not slide under the pointer. */
function arrange() {
  const open = new Map(asking.map((job) => [job.id, job.question.id]));
  const staying = cards.filter(({ id, question }) => {
    const closing = closings.get(question.id) ?? {};
    if (open.get(id) === question.id) return false; // though an event may already have said how it ended
    if (open.has(id) || closing.until < Date.now()) return false;
    if (!closing.until) setTimeout(() => redraw(), LINGER + 10);
    return closings.set(question.id, { until: Date.now() + LINGER, ...closing });
  });
  const typedIn = new Set(cards.filter(({ question }) => isBeingAnswered(question)).map(({ id }) => id));
  // A busy fleet always has jobs in line, and one card for them is enough until more are asked for.
  const room = shown > FIRST ? shown : Math.min(FIRST, needing.size + 1);
  const wanted = asking.filter((job, n) => n < room - staying.length || typedIn.has(job.id));
  cards = [...wanted, ...staying].sort(soonest);
  for (const id of closings.keys()) if (!cards.some(({ question }) => question.id === id)) closings.delete(id);
  return asking.length - wanted.length;
}

const source = new Source(async () => {
  [inLine] = await Promise.all([readPages("waiting_lock", MORE, linePages), readNeeding()]);
  const known = new Set(asking.map(({ question }) => question.id));
  asking = [...needing.values(), ...inLine.items].filter((job) => job.question).sort(soonest);
  const fresh = asking.find((job) => !optional(job) && !known.has(job.question.id));
  if (fresh && source.loaded) announce(`${titleOf(fresh)} needs you: ${fresh.question.prompt}`);
}, movesJob);

function card(job) {
  const closing = closings.get(job.question.id);
  return h(
    "article.card.asking",
    {
      key: job.id,
      "data-job": job.id,
      "data-tone": closing ? "neutral" : optional(job) ? "waiting" : "attention",
      "aria-label": titleOf(job),
    },
    h(
      "header",
      h("a.clip", { href: jobHref(job.id) }, titleOf(job)),
      h("code", shortId(job.id)),
      closing ? h("span.badge", { "data-tone": "neutral" }, "Closed") : statusBadge(job),
    ),
    route.job !== job.id && questionView(job, closing && (closing.text ?? "This question has closed")),
  );
}

function showMore() {
  shown += MORE;
  if (shown <= asking.length || !inLine.next_cursor) return;
  linePages += 1;
  source.refreshNow();
}

export function attentionView(total) {
  const hidden = arrange();
  const more = hidden > 0 ? `Show ${Math.min(hidden, MORE)} more` : inLine.next_cursor && "Look further down the line";
  return (
    cards.length > 0 &&
    h(
      "section.attention",
      { "aria-label": "Needs you", tabindex: -1 },
      h("header.heading", h("h2", "Needs you"), total > 0 && h("span.count", count(total))),
      cards.map(card),
      more && button(more, showMore, { class: "quiet" }),
    )
  );
}
