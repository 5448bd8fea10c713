// The parts of a job's panel that tell how far it is, what it waits for, and what it would undo.
import { Attempt, jobPath, parseTyped } from "./api.js";
import { kindNamed } from "./catalog.js";
import { h, redraw } from "./dom.js";
import { asText, count, holdOf, waitOf } from "./format.js";
import { holdersView, stopButton } from "./holders.js";
import { refreshAll } from "./live.js";
import { toast } from "./notices.js";
import { may } from "./role.js";
import { action, callout, formError, section, valueBlock } from "./widgets.js";

export function progressView({ job: { progress, finished_at } }) {
  if (!progress) return null;
  const { done, total, message } = progress;
  const bar =
    (total || !finished_at) && h("progress", { "aria-label": "Progress", ...(total && { max: total, value: done }) });
  return section(
    "Progress",
    h("small", total ? `${count(done)} of ${count(total)}` : count(done)),
    bar,
    message && h("p.note", message),
  );
}

function signalForm(panel) {
  const { signal } = panel.job.waiting;
  const form = (panel.signals[signal] ??= { text: "", sent: 0, error: null, attempt: new Attempt() });
  async function send() {
    form.error = null;
    try {
      await form.attempt.post(jobPath(panel.id, "signals", signal), parseTyped(form.text.trim() || "null"));
      Object.assign(form, { text: "", sent: form.sent + 1 });
      toast(`Sent “${signal}”`);
    } catch (error) {
      form.error = error instanceof SyntaxError ? `The data is not valid JSON: ${error.message}.` : error.message;
    }
    refreshAll();
    redraw();
  }
  const oninput = ({ target }) => (form.text = target.value);
  return [
    h("textarea.input.mono", {
      value: form.text,
      oninput,
      placeholder: "Data as JSON, if any",
      "aria-label": "Signal data",
    }),
    formError(form.error),
    // After each signal it is another button, which has to settle before it takes a click.
    h("div.actions", action(`Send “${signal}”`, send, { key: `${signal} ${form.sent}`, class: "primary" })),
  ];
}

export function waitView(panel) {
  const { job } = panel;
  const [hold, wait, detail] = [holdOf(job), waitOf(job), job.waiting?.detail];
  if (hold) return callout("neutral", hold[0], h("p", hold[1]));
  if (job.question || !wait) return detail && callout("attention", "Waiting alone will not help", h("p", detail));
  return h(
    "div.card.asking.question",
    { role: "group", "aria-label": "Waiting" },
    h("p", wait),
    detail && h("p.note", detail),
    holdersView(job),
    job.waiting.stoppable && h("div.actions", stopButton(job)),
    job.waiting.reason === "signal" && may("steer") && signalForm(panel),
  );
}

export function editsView({ story }) {
  const ran = story.edited.filter(({ tool }) => tool);
  const call = ({ tool, by, args }) => [h("p.note", `${tool}, as edited${by ? ` by ${by}` : ""}`), valueBlock(args)];
  return ran.length > 0 && section("Ran with edited arguments", null, ran.slice(-5).map(call));
}

export function compensationsView({ job, compensations }) {
  const item = ({ tool, args, undo, failed }) =>
    h(
      "li.resource",
      h(
        "header",
        h("strong.clip", undo ? `Undo ${tool}` : tool),
        failed && h("span.badge", { "data-tone": "bad" }, "Failed"),
      ),
      h("code.clip", asText(args)),
    );
  const when = job.finished_at
    ? "Not made"
    : job.status === "compensating"
      ? "Still to make"
      : "If it fails or is canceled";
  const relevant = compensations.length > 0 && !["completed", "partial_success"].includes(job.status);
  return relevant && section("Compensations", h("small", when), h("ol.card", compensations.map(item)));
}

export function pathView(panel) {
  const { job } = panel;
  if (panel.undrawable || !(job.kind === "canvas" || kindNamed(job.kind)?.phases.length > 1)) return null;
  const version = `${job.step}-${job.finished_at ? job.status : ""}`;
  const src = `v1/${jobPath(job.id, "graph")}?direction=LR&version=${version}`;
  const onerror = () => (panel.undrawable = true); // a server without the extra for diagrams
  const picture = h("img", { src, alt: "The job's phases, with the path that it has taken in green", onerror });
  return section("Path", null, h("a.picture.path", { href: src, target: "_blank", rel: "noopener" }, picture));
}
