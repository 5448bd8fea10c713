// What a job is writing, and for an agent its thread, as a conversation that can be added to.
import { Attempt, get, jobPath } from "./api.js";
import { kindNamed } from "./catalog.js";
import { bubble } from "./chat.js";
import { h, redraw } from "./dom.js";
import { refreshAll } from "./live.js";
import { may } from "./role.js";
import { go, jobHref } from "./route.js";
import { inputOf } from "./start.js";
import { button, formError, section } from "./widgets.js";

const TURNS = 20;

export class Talk {
  turns = [];
  text = "";
  draft = "";
  error = null;
  attempt = new Attempt();
  #stream = null;
  #lastId = "";

  async load(job) {
    if (job.finished_at || document.hidden) this.close();
    else if (job.streams && (this.#stream?.readyState ?? EventSource.CLOSED) === EventSource.CLOSED) this.#listen(job);
    const gone = (error) => (error.status === 404 ? { turns: [] } : Promise.reject(error));
    if (job.thread)
      this.turns = (await get(`threads/${encodeURIComponent(job.thread)}`, { last: TURNS }).catch(gone)).turns;
  }

  #listen({ id }) {
    this.#stream = new EventSource(`v1/${jobPath(id, "stream")}?after=${this.#lastId}`);
    this.#stream.onmessage = (message) => {
      const delta = JSON.parse(message.data);
      [this.text, this.#lastId] = [delta.reset ? delta.text : this.text + delta.text, delta.id];
      redraw();
    };
  }

  close() {
    this.#stream?.close();
  }
}

/** Whether the job took the message. One that has ended only says so of a message whose reply was lost. */
async function steer(job, talk) {
  const path = jobPath(job.id, "signals", "message");
  if (job.finished_at && !talk.attempt.repeats(path, talk.draft)) return false;
  const tooLate = (error) => (job.finished_at && error.status === 409 ? false : Promise.reject(error));
  return talk.attempt.post(path, talk.draft).then(() => true, tooLate);
}

/** To a job that is still at work it is a signal. After that it is the thread's next turn, under the same limits. */
async function send({ job, talk, checkpoints }) {
  if (talk.sending || !talk.draft.trim()) return;
  Object.assign(talk, { sending: true, error: null });
  try {
    if (!(await steer(job, talk))) {
      const { kind, labels, priority, budget } = job;
      const input = { ...inputOf(job, checkpoints[0].state), goal: talk.draft, thread: job.thread };
      go(jobHref((await talk.attempt.post("jobs", { kind, input, labels, priority, max_cost: budget?.limit })).id));
    }
    talk.draft = "";
  } catch (error) {
    talk.error = error.message;
  }
  talk.sending = false;
  refreshAll();
  redraw();
}

function composer(panel) {
  const { job, talk, checkpoints } = panel;
  const isAgent = kindNamed(job.kind)?.input_schema.properties?.thread && kindNamed(job.kind).text_field === "goal";
  if (!isAgent || !(job.finished_at ? job.thread && checkpoints[0]?.step === 0 && may("start") : may("steer")))
    return null;
  const label = job.finished_at ? "Next message" : "Tell the agent something";
  const oninput = ({ target }) => (talk.draft = target.value);
  const onkeydown = (event) => (event.key === "Enter" && (event.ctrlKey || event.metaKey) ? send(panel) : undefined);
  return [
    formError(talk.error),
    h(
      "div.field-row",
      h("textarea.input", { rows: 1, value: talk.draft, placeholder: label, "aria-label": label, oninput, onkeydown }),
      button("Add", () => send(panel)),
    ),
  ];
}

export function threadView(panel) {
  const { job, talk, checkpoints, story } = panel;
  const said = talk.turns
    .flatMap(({ messages }) => messages)
    .filter(({ role, text }) => text && ["user", "assistant"].includes(role));
  const goal = job.thread && !talk.turns.some(({ job_id }) => job_id === job.id) && checkpoints[0]?.state.goal;
  const open = [
    goal && { role: "user", text: goal },
    ...(job.finished_at ? [] : story.steering.map((text) => ({ role: "user", text }))),
    !job.finished_at && talk.text && { role: "assistant", text: talk.text },
  ];
  const turns = [...said, ...open.filter(Boolean)].map((turn) =>
    bubble({ ...turn, speaker: turn.role === "user" ? "User" : job.kind }),
  );
  const box = composer(panel);
  return (
    (turns.length > 0 || box) &&
    section(job.thread ? "Thread" : "Live", job.thread && h("small.clip", job.thread), h("div.turns", turns), box)
  );
}
