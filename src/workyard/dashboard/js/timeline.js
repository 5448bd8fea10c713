// A job's phases in order, with their retries and checkpoints, and the phases still to come.
import { kindNamed } from "./catalog.js";
import { changesView } from "./changes.js";
import { h } from "./dom.js";
import { between, canRetry, clock, duration, moment, plural, span, statusOf, words } from "./format.js";
import { icon } from "./icons.js";
import { may } from "./role.js";
import { action, disclosure, section, valueBlock } from "./widgets.js";

const RECENT = 10;
const RECENT_NOTES = 12;
const STATES = {
  done: { label: "Done", tone: "good", icon: "done" },
  failed: { label: "Failed", tone: "bad", icon: "failed" },
  stopped: { label: "Stopped", tone: "neutral", icon: "canceled" },
};

function stop(key, { label, tone, icon: name }, ...body) {
  const mark = h("span.mark", { "data-tone": tone, role: label && "img", "aria-label": label }, icon(name));
  return h("li", { key }, mark, h("div", body));
}

function checkpointView(job, checkpoint, before, retry) {
  const again =
    may("steer") &&
    canRetry(job) &&
    checkpoint.next_phase &&
    action([icon("retry"), "Retry from here"], () => retry(checkpoint.step));
  const body = () => [before && changesView(before, checkpoint), valueBlock(checkpoint.state), again];
  return disclosure(
    `${job.id}:checkpoint:${checkpoint.step}`,
    checkpoint.step ? `Checkpoint ${checkpoint.step}` : "Input",
    body,
  );
}

function entryView(entry, { job, checkpoints, retry }) {
  const step = entry.label === "Created" ? 0 : entry.state === "done" ? entry.step : null;
  const checkpoint = checkpoints.find((kept) => kept.step === step);
  const look = entry.label
    ? { tone: "neutral", icon: step === 0 ? "plus" : "retry" }
    : (STATES[entry.state] ?? statusOf(job));
  const took = entry.state === "open" ? span(between(entry.at)) : entry.duration != null && duration(entry.duration);
  return stop(
    entry.id,
    look,
    h(
      "header",
      h(
        "strong",
        { title: entry.worker && `Step ${entry.step}, on ${entry.worker}` },
        entry.label ?? entry.name ?? words(entry.phase),
      ),
      entry.retries > 0 &&
        h("span.badge", { "data-tone": "attention" }, entry.retries === 1 ? "1 retry" : `${entry.retries} retries`),
      h("small", took),
      h("time", { datetime: entry.at, title: moment(entry.at) }, clock(entry.at)),
    ),
    entry.notes.length > RECENT_NOTES && h("p.note", plural(entry.notes.length - RECENT_NOTES, "earlier note")),
    entry.notes
      .slice(-RECENT_NOTES)
      .map((note) => h("p.note", { key: note.id, "data-tone": note.tone, title: moment(note.at) }, note.text)),
    checkpoint && checkpointView(job, checkpoint, checkpoints[checkpoints.indexOf(checkpoint) - 1], retry),
  );
}

function ahead({ job, story }) {
  if (job.finished_at) {
    const status = statusOf(job);
    return stop(
      "end",
      { ...status, label: null },
      h("header", h("strong", status.label), h("small"), h("time", clock(job.finished_at))),
    );
  }
  const phases = kindNamed(job.kind)?.phases.map((phase) => phase.name) ?? [];
  const from = phases.indexOf(job.phase);
  // Once a workflow has looped, its written order says little of what is to come.
  const visited = story.timeline.filter((entry) => entry.state === "done").map((entry) => entry.phase);
  if (job.kind === "canvas") return null; // its phases are queues, not stages
  if (from < 0 || visited.some((phase) => phases.indexOf(phase) >= from)) return null;
  const coming = phases.slice(story.visit ? from + 1 : from);
  return coming.map((name) =>
    stop(name, { label: "To come", tone: "faint", icon: "circle" }, h("header.ahead", words(name))),
  );
}

export function timelineView(panel) {
  const { timeline } = panel.story;
  const list = (entries, ...more) =>
    h(
      "ol.timeline",
      entries.map((entry) => entryView(entry, panel)),
      more,
    );
  const earlier = timeline.slice(0, -RECENT);
  return section(
    "Timeline",
    null,
    earlier.length > 0 &&
      disclosure(`${panel.id}:earlier`, plural(earlier.length, "earlier step"), () => list(earlier)),
    list(timeline.slice(-RECENT), ahead(panel)),
  );
}
