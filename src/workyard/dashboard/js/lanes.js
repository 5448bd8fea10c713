// The slots of a tool or a group as lanes over time, with who held each.
import { h } from "./dom.js";
import { between, clock, duration, shortId } from "./format.js";
import { go, jobHref } from "./route.js";

const MOST_UNNAMED = 16;
const TONES = ["active", "waiting", "good", "attention"];

export const slotLabel = (host, slot) => (host ? `${host}/${slot}` : slot);

/** The finished uses and the present ones, oldest first. */
export function usesOf(lock, past) {
  const present = lock.holders.map((holder) => ({
    ...holder,
    slots: holder.slots.map((slot) => slotLabel(lock.per_host && holder.host, slot)),
  }));
  const ended = (use) => past.uses.some(({ job_id, since }) => job_id === use.job_id && since === use.since);
  return [...past.uses, ...present.filter((use) => !ended(use))].sort(
    (a, b) => Date.parse(a.since) - Date.parse(b.since),
  );
}

/** Slots with no names are filled from the top. */
function unnamedLanes(lock, uses) {
  const lanes = Array.from({ length: Math.min(lock.capacity ?? 1, MOST_UNNAMED) }, () => []);
  for (const use of uses) {
    for (let n = 0; n < Math.min(use.size, MOST_UNNAMED); n++) {
      const free = lanes.find((lane) => !lane.length || Date.parse(lane.at(-1).until) <= Date.parse(use.since));
      if (free) free.push(use);
      else if (lanes.length < MOST_UNNAMED) lanes.push([use]);
    }
  }
  return lanes.map((held, n) => ({ label: `Slot ${n + 1}`, held }));
}

/** `aside(slot)` goes at the end of a named slot's lane. */
export function lanesView(lock, past, aside) {
  const uses = usesOf(lock, past);
  const [from, to] = [Date.parse(past.since), Date.parse(past.until)];
  const x = (time) => Math.min(1000, Math.max(0, (1000 * ((time ? Date.parse(time) : to) - from)) / (to - from)));
  const named = (lock.slot_use ?? []).map((slot) => {
    const label = slotLabel(slot.host, slot.name);
    return { label, slot, held: uses.filter((use) => use.slots.includes(label)) };
  });
  const block = ({ job_id, tool, since, until }) =>
    h(
      "rect",
      {
        key: `${job_id} ${since}`,
        x: Math.min(x(since), 998),
        width: Math.max(2, x(until) - x(since) - 1),
        height: 10,
        "data-tone": TONES[parseInt(job_id.slice(0, 2), 16) % TONES.length],
        onclick: () => go(jobHref(job_id)),
      },
      h("title", `${tool} for ${shortId(job_id)}, from ${clock(since)}, for ${duration(between(since, until))}`),
    );
  const lane = ({ label, slot, held }) =>
    h(
      "li",
      { key: label, "aria-label": label, class: slot?.disabled && "disabled" },
      h("span.clip", { title: slot?.disabled?.reason ?? label }, label),
      h(
        "svg",
        { viewBox: "0 0 1000 10", preserveAspectRatio: "none", role: "img", "aria-label": `Uses: ${held.length}` },
        held.map(block),
      ),
      slot && aside(slot),
    );
  return h(
    "ul.lanes",
    (named.length || lock.per_host ? named : unnamedLanes(lock, uses)).map(lane),
    h("li", h("span"), h("div.axis", h("time", clock(from)), h("small", "Now"))),
  );
}
