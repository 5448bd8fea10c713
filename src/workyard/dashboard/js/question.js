// A job's open question, with a button for each of its choices.
import { jobPath, post } from "./api.js";
import { inventory, toolNamed } from "./catalog.js";
import { h, redraw } from "./dom.js";
import { fieldsOf, fieldsView, readFields } from "./fields.js";
import { between, span, words } from "./format.js";
import { refreshAll } from "./live.js";
import { jobLink } from "./mentions.js";
import { announce, complain } from "./notices.js";
import { button, disclosure, formError, valueBlock } from "./widgets.js";

const CHOICES = new Map([
  ["wait", { label: "Wait", class: "primary", title: "Keep this job's place in line" }],
  ["stop_other", { label: "Stop other", class: "danger", title: "Cancel the job that has the slot, and go first" }],
  ["cancel", { label: "Cancel job" }],
  ["approve", { label: "Approve", class: "primary" }],
  ["reject", { label: "Reject" }],
  ["retry", { label: "Run it again", class: "primary" }],
  ["reply", { label: "Send reply", class: "primary" }],
]);

// By question, so that what was typed follows it from the board to the panel and never reaches another question.
const drafts = new Map();
const blank = () => ({ args: new Map(), text: "", busy: false, error: null });

async function answer(job, choice, fields, draft) {
  if (draft.busy) return;
  Object.assign(draft, { busy: true, error: null });
  try {
    const body = { question_id: job.question.id, choice, by: "dashboard" };
    if (choice === "approve" && draft.args.size) body.args = readFields(fields, draft.args);
    if (choice === "reply") body.text = draft.text;
    if (choice === "reply" && !draft.text.trim()) throw new Error("Type a reply first.");
    await post(jobPath(job.id, "answers"), body);
    announce("Answer sent.");
  } catch (error) {
    Object.assign(draft, { busy: false, error: error.message });
    if (error.status === 409) complain(error.message); // the question, and its message with it, is about to go
  }
  refreshAll();
  redraw();
}

function holders({ holders = [] }) {
  const more = holders.length > 3 && h("span", `and ${holders.length - 3} more`);
  return (
    holders.length > 0 &&
    h(
      "p.holders",
      h("span", "Held by"),
      holders.slice(0, 3).map(({ job_id }) => jobLink(job_id)),
      more,
    )
  );
}

function deadline(question) {
  if (question.expires_at) return `Expires in ${span(between(Date.now(), question.expires_at))}`;
  return question.type === "lock" && "Goes on by itself when its turn comes";
}

export function questionView(job) {
  const { question } = job;
  const draft = drafts.get(question.id) ?? blank();
  const keep = () => drafts.set(question.id, draft);
  const editable = question.choices.includes("approve") && question.args && (inventory.loaded || inventory.error);
  const fields = editable ? fieldsOf(toolNamed(question.tool)?.params, question.args) : [];
  // By the second half of a double click, another job's card may have slid under the pointer.
  const send = (choice) => (event) => !(event?.detail > 1) && keep() && answer(job, choice, fields, draft);
  const reply = {
    rows: 2,
    value: draft.text,
    placeholder: "Type your reply",
    "aria-label": "Your reply",
    oninput: ({ target }) => (draft.text = target.value),
    onkeydown: (event) => (event.key === "Enter" && (event.ctrlKey || event.metaKey) ? send("reply")() : undefined),
  };
  const showArguments =
    question.type === "lock" ? (body) => disclosure(question.id, "Arguments", body) : (body) => body();
  return h(
    "div.question",
    { key: question.id, role: "group", "aria-label": "Question", oninput: keep },
    h("p.prompt", question.prompt),
    holders(question),
    fields.length > 0 && h("div.arguments", fieldsView(fields, draft.args, question.id)),
    !editable && Object.keys(question.args ?? {}).length > 0 && showArguments(() => valueBlock(question.args)),
    question.choices.includes("reply") && h("textarea.input", reply),
    formError(draft.error),
    h(
      "div.actions",
      question.choices.map((choice) => {
        const { label, ...props } = CHOICES.get(choice) ?? { label: words(choice) };
        return button(label, send(choice), { ...props, key: choice, "aria-disabled": draft.busy });
      }),
      draft.args.size > 0 && button("Undo edits", () => draft.args.clear(), { class: "quiet" }),
      h("small", deadline(question)),
    ),
  );
}
