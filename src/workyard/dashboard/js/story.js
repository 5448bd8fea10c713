// Folds a job's events into what its panel shows. No I/O and no DOM. An event of an unknown type goes to the log.
import { asText, duration, plural, words } from "./format.js";

const WAITS = {
  backoff: "Backing off",
  delay: "Delayed",
  timer: "On a timer",
  rate: "Waiting out a rate limit",
  budget: "Waiting for other calls that share its budget",
  lock: "Waiting for a slot",
  children: "Waiting for child jobs",
  sleep: "Sleeping",
  signal: "Waiting for a signal",
  paused: "Paused",
};
const INTERRUPTIONS = {
  crash: "The worker was lost",
  drain: "Handed back by a stopping worker",
  timeout: "Ran out of time",
};
const ACTIONS = { retry: "Retrying after", rollback: "Rolled back after" };
const ANSWERS = {
  wait: "Told to wait",
  stop_other: "Told to stop the holder",
  cancel: "Canceled",
  approve: "Approved",
  reject: "Rejected",
  retry: "Told to run it again",
  reply: "Answered",
};
const ENDINGS = { expired: "Nobody answered in time", resolved: "Its turn came" };

/** How a question ended, from its `question.closed` event. */
export const describeClosing = ({ outcome, choice, by, args }) =>
  choice
    ? `${ANSWERS[choice] ?? words(choice)}${by ? ` by ${by}` : ""}${args ? ", with edits" : ""}`
    : ENDINGS[outcome];

const MOST_LINES = 20_000;

const pairs = (fields) =>
  Object.entries(fields)
    .map(([name, value]) => `${name}=${asText(value)}`)
    .join(" ");

export class Story {
  /** Visits to phases, each with `notes`, and between them markers such as a retry. */
  timeline = [];
  log = [];
  turns = [];
  plan = null;
  progress = null;
  artifacts = new Map();
  /** Approvals that changed a call's arguments: `{by, args}`, and `tool` once the call has started with them. */
  edited = [];
  /** What was sent to an agent while it worked. */
  steering = [];
  /** Whether the oldest events are no longer kept. */
  trimmed = false;
  /** How many lines have left the start of `log`, so that a page left open does not grow for ever. */
  dropped = 0;
  lastId = null;

  add(event) {
    if (!this.lastId) this.trimmed = event.type !== "job.created";
    this.lastId = event.id;
    try {
      if (Object.hasOwn(READERS, event.type)) return READERS[event.type](this, event.data, event);
    } catch {
      // Its data has a shape that this page does not know, so it is shown as it came.
    }
    this.write(event, event.type, "", { fields: pairs(event.data ?? {}) });
  }

  /** The visit that is under way. */
  get visit() {
    const last = this.timeline.at(-1);
    return last?.state === "open" ? last : null;
  }

  write({ id, at }, source, text, more) {
    this.log.push({ id, at, source: asText(source), text: asText(text), ...more });
    if (this.log.length <= MOST_LINES) return;
    this.dropped += this.log.splice(0, MOST_LINES / 2).length;
    this.trimmed = true;
  }

  note({ id, at }, text, tone) {
    (this.visit ?? this.timeline.at(-1))?.notes.push({ id, at, text, tone });
  }

  mark({ id, at }, label) {
    this.timeline.push({ id, at, label, notes: [] });
  }

  leave(state, more) {
    if (this.visit) Object.assign(this.visit, { state, ...more });
  }
}

const ending = (story, { status }) => story.leave(status === "failed" ? "failed" : "stopped");

const READERS = {
  "job.created": (story, _, event) => story.mark(event, "Created"),
  "job.retried": (story, { after_step }, event) =>
    story.mark(event, after_step ? `Retried from step ${after_step}` : "Retried from the start"),
  "job.waiting": (story, { reason }, event) =>
    reason !== "backoff" && story.note(event, WAITS[reason] ?? `Waiting: ${reason}`),
  "job.debounced": (story, _, event) => story.mark(event, "Given a newer input"),
  "job.woken": () => {},
  "job.cancel_requested": (story, _, event) => story.note(event, "Asked to stop"),
  "job.progress": () => {},
  "job.compensating"(story, { error }, event) {
    story.leave(error.code === "USER_CANCELLATION" ? "stopped" : "failed");
    story.mark(event, "Undoing its work");
  },
  "job.completed": ending,
  "job.partial_success": ending,
  "job.failed": ending,
  "job.canceled": ending,
  "phase.started"(story, { phase, step, worker, label }, { id, at }) {
    if (story.visit?.step === step) return; // woken, or another attempt
    story.leave("stopped");
    story.timeline.push({ id, at, phase, name: label, step, worker, state: "open", retries: 0, notes: [] });
  },
  "phase.completed": (story, { duration_ms }) => story.leave("done", { duration: duration_ms }),
  "phase.failed"(story, { error, action }, event) {
    if (story.visit && ACTIONS[action]) story.visit.retries += 1;
    story.note(event, `${ACTIONS[action] ?? "Failed with"} ${error.code}`, ACTIONS[action] ? "attention" : "bad");
  },
  "phase.interrupted"(story, { reason }, event) {
    if (story.visit && reason === "crash") story.visit.retries += 1;
    story.note(event, INTERRUPTIONS[reason] ?? `Interrupted: ${reason}`, "attention");
  },
  "question.opened"(story, { type, prompt, tool }, event) {
    if (type === "input") story.turns.push({ role: "assistant", speaker: "Job", text: prompt, at: event.at });
    story.note(event, { input: "Asked a question", confirm: `Asked to run ${tool}` }[type] ?? prompt);
  },
  "question.closed"(story, { choice, text, by, args }, event) {
    if (choice === "approve")
      story.edited = [...story.edited.filter(({ tool }) => tool), ...(args ? [{ by, args }] : [])];
    if (text && choice === "reject") return story.note(event, `Rejected${by ? ` by ${by}` : ""}: ${text}`);
    if (text) story.turns.push({ role: "user", speaker: by && by !== "dashboard" ? by : "Reply", text, at: event.at });
    const ending = describeClosing(event.data);
    if (ending) story.note(event, ending);
  },
  log: (story, { message, phase, ...fields }, event) => story.write(event, phase, message, { fields: pairs(fields) }),
  "tool.log": (story, { message, tool, call, ...fields }, event) =>
    story.write(event, tool, message, { fields: pairs(fields) }),
  "tool.started"(story, { tool, args, slot }, event) {
    if (story.edited.length) story.edited.at(-1).tool ??= tool;
    story.write(event, tool, slot ? `Started on ${slot}` : "Started", {
      tone: "active",
      fields: typeof args === "string" ? args : pairs(args ?? {}),
    });
  },
  "tool.finished"(story, { tool, outcome, result, error, cached, duration_ms }, event) {
    if (outcome === "ok") {
      const text = cached ? "Answered from the cache" : `Finished in ${duration(duration_ms ?? 0)}`;
      story.write(event, tool, text, { tone: "good", fields: result == null ? "" : asText(result) });
    } else
      story.write(event, tool, error ? `${error.code}: ${error.message}` : "Stopped, outcome unknown", { tone: "bad" });
  },
  "model.called"(story, { input_tokens, output_tokens, duration_ms, text, tool_calls }, event) {
    const calls = (tool_calls ?? []).map((call) => call.name ?? call);
    const fields = `${plural((input_tokens ?? 0) + (output_tokens ?? 0), "token")}${calls.length ? `, calls ${calls.join(", ")}` : ""}`;
    // A structured reply is meant for the job's code, and would drown the conversation.
    const structured = /^\s*(```json|\{\s*")/.test(text);
    story.write(event, "model", `Replied in ${duration(duration_ms ?? 0)}`, {
      fields: structured ? `${fields} ${text}` : fields,
    });
    if (text && !structured) story.turns.push({ role: "assistant", speaker: "Model", text, at: event.at });
  },
  "agent.todos": (story, { todos }) =>
    (story.plan = { title: "To do", steps: todos.map(({ content, status }) => ({ text: asText(content), status })) }),
  "planner.plan"(story, { strategy, steps }) {
    story.plan = {
      title: "Plan",
      strategy: asText(strategy ?? ""),
      steps: steps.map(({ description, status }) => ({ text: asText(description), status })),
    };
  },
  "planner.progress": (story, data) => (story.progress = data),
  "signal.sent"(story, { name, data }, event) {
    if (name === "message") story.steering.push(asText(data));
    story.write(event, "signal", `Sent “${name}”`, { fields: data == null ? "" : asText(data) });
  },
  "children.progress": () => {},
  "artifact.saved": (story, artifact) => story.artifacts.set(artifact.name, artifact),
};
