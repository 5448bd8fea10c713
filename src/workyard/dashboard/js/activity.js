// The parts of a job's panel that tell what it said and did: plan, conversation, log and errors.
import { bubble } from "./chat.js";
import { h } from "./dom.js";
import { clock, count, plural, words } from "./format.js";
import { icon } from "./icons.js";
import { answerOf } from "./result.js";
import { button, disclosure, section, valueBlock } from "./widgets.js";

const RECENT_TURNS = 6;
export const LOG_LINES = 500;
const STEPS = new Map([
  ["completed", ["good", "done"]],
  ["in_progress", ["active", "spinner"]],
  ["failed", ["bad", "failed"]],
  ["skipped", ["neutral", "canceled"]],
]);

export function planView({ job, story: { plan, progress } }) {
  if (!plan?.steps.length) return null;
  function step({ text, status }) {
    const [tone, name] = STEPS.get(status) ?? ["faint", "circle"];
    const mark = icon(job.finished_at && name === "spinner" ? "half" : name);
    return h(
      "li",
      { "data-status": status },
      h("span.mark", { "data-tone": tone, role: "img", "aria-label": words(status) }, mark),
      h("span", text),
    );
  }
  const done = plan.steps.filter(({ status }) => ["completed", "skipped"].includes(status)).length;
  const { iteration, facts = 0, open_questions = 0 } = progress ?? {};
  const figures = iteration
    ? [`Iteration ${iteration}`, plural(Number(facts), "fact"), plural(Number(open_questions), "open question")]
    : [];
  return section(
    plan.title,
    h("small", `${done} of ${plan.steps.length} done`),
    plan.strategy && h("p.strategy", plan.strategy),
    h("ol.plan", plan.steps.map(step)),
    figures.length > 0 &&
      h(
        "p.facts",
        figures.map((figure) => h("span", figure, " ")),
      ),
  );
}

export function conversationView({ id, job, chat, story, result }) {
  if (job.thread) return null; // the thread has it
  const names = (message) => message?.job_ids?.includes(id);
  const said = chat.filter((message, index) => names(message) || (message.role === "user" && names(chat[index + 1])));
  const turns = [
    ...said.map((message) => ({ ...message, speaker: message.role === "user" ? "Chat" : "Workyard" })),
    ...story.turns.filter((turn) => turn.role === "user" || turn.text !== answerOf(result?.output)),
  ].sort((a, b) => new Date(a.at) - new Date(b.at));
  const list = (some) =>
    h(
      "div.turns",
      some.map((turn) => bubble(turn)),
    );
  const earlier = turns.slice(0, -RECENT_TURNS);
  return (
    turns.length > 0 &&
    section(
      "Conversation",
      null,
      earlier.length > 0 && disclosure(`${id}:turns`, plural(earlier.length, "earlier message"), () => list(earlier)),
      list(turns.slice(-RECENT_TURNS)),
    )
  );
}

function logLine({ id, at, source, text, fields, tone }) {
  const body = h(
    "span",
    h("span.log-source", source),
    " ",
    h("span.log-text", { "data-tone": tone }, text),
    fields && [" ", h("span.log-fields", fields)],
  );
  return h("div.log-line", { key: id }, h("time", clock(at)), body);
}

export function logView(panel) {
  const { log, trimmed, dropped } = panel.story;
  if (!log.length) return null;
  // While someone reads further up, the window's start stays put, or lines would slide away under their eyes.
  if (!panel.readingLog) panel.logStart = dropped + log.length - panel.logLines;
  const start = Math.max(0, panel.logStart - dropped);
  const onscroll = ({ target }) =>
    (panel.readingLog = target.scrollHeight - target.scrollTop - target.clientHeight > 40);
  const earlier = Math.min(start, 2 * LOG_LINES);
  function showEarlier() {
    panel.logLines += earlier;
    panel.logStart -= earlier;
  }
  return section(
    "Log",
    h("small", plural(dropped + log.length, "line")),
    h(
      "div.log",
      { role: "log", "aria-live": "off", "aria-label": "Log lines", tabindex: 0, "data-follow": true, onscroll },
      earlier > 0
        ? button(`Show ${count(earlier)} earlier lines`, showEarlier)
        : trimmed && h("p.log-fields", "Older lines are no longer kept."),
      log.slice(start, start + panel.logLines + 4 * LOG_LINES).map((line) => (line.view ??= logLine(line))),
    ),
  );
}

export function errorsView({ id, errors }) {
  const item = (error, index) =>
    h(
      "li",
      h(
        "header",
        h("code", error.error_code),
        h("small", `${error.error_category}, in ${error.phase}`),
        h("time", clock(error.timestamp)),
      ),
      h("p", error.error_message),
      error.stack_trace && disclosure(`${id}:trace:${index}`, "Stack trace", () => valueBlock(error.stack_trace)),
    );
  return errors.length > 0 && section("Errors", h("small", count(errors.length)), h("ol.errors", errors.map(item)));
}
