// The jobs that are asking something, above everything else on the board.
import { get, jobPath } from "./api.js";
import { h } from "./dom.js";
import { count, shortId, titleOf } from "./format.js";
import { Source, movesJob } from "./live.js";
import { announce } from "./notices.js";
import { questionView } from "./question.js";
import { jobHref, route } from "./route.js";
import { button, statusBadge } from "./widgets.js";

const FIRST = 3;
let asking = [];
let shown = FIRST;

// A lock's question needs no answer, so it comes after those that do.
const optional = (job) => job.question.type === "lock";

const source = new Source(async () => {
  const pages = await Promise.all([
    get("jobs", { status: ["waiting_confirm", "waiting_input"], limit: 50 }),
    get("jobs", { status: "waiting_lock", limit: 10 }),
  ]);
  const found = pages.flatMap((page) => page.items).reverse();
  // A card that someone may be typing in must stay, even when newer questions have filled the page.
  const pushedOut = asking.slice(0, shown).filter((job) => !optional(job) && !found.some(({ id }) => id === job.id));
  if (pages[0].next_cursor)
    found.push(...(await Promise.all(pushedOut.map((job) => get(jobPath(job.id)).catch(() => job)))));

  // New cards go below the old, so that a button does not move from under the pointer.
  const places = new Map(asking.map((job, index) => [job.id, index]));
  const place = (job) => places.get(job.id) ?? places.size;
  asking = found.filter((job) => job.question).sort((a, b) => optional(a) - optional(b) || place(a) - place(b));
  const fresh = asking.slice(0, shown).find((job) => !optional(job) && !places.has(job.id));
  if (fresh && source.loaded) announce(`${titleOf(fresh)} needs you: ${fresh.question.prompt}`);
}, movesJob);

function card(job) {
  return h(
    "article.card.asking",
    {
      key: job.id,
      "data-job": job.id,
      "data-tone": optional(job) ? "waiting" : "attention",
      "aria-label": titleOf(job),
    },
    h("header", h("a.clip", { href: jobHref(job.id) }, titleOf(job)), h("code", shortId(job.id)), statusBadge(job)),
    route.job !== job.id && questionView(job),
  );
}

export function attentionView(total) {
  const hidden = asking.length - shown;
  return (
    asking.length > 0 &&
    h(
      "section.attention",
      { "aria-label": "Needs you", tabindex: -1 },
      h("header.heading", h("h2", "Needs you"), total > 0 && h("span.count", count(total))),
      asking.slice(0, shown).map(card),
      hidden > 0 && button(`Show ${Math.min(hidden, 10)} more`, () => (shown += 10), { class: "quiet" }),
    )
  );
}
