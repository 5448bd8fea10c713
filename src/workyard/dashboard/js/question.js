// A job's question, with a button for each of its choices.
import { jobPath, post } from "./api.js";
import { inventory, toolNamed } from "./catalog.js";
import { h, redraw } from "./dom.js";
import { fieldsView } from "./fields.js";
import { between, span, words } from "./format.js";
import { holdersView, stopButton } from "./holders.js";
import { refreshAll } from "./live.js";
import { announce, complain } from "./notices.js";
import { may, me } from "./role.js";
import { fieldsOf, readFields } from "./schema.js";
import { action, button, disclosure, formError, placeholder, valueBlock } from "./widgets.js";

const CHOICES = new Map([
  ["wait", { label: "Wait", class: "primary", title: "Keep this job's place in line" }],
  ["cancel", { label: "Cancel job" }],
  ["approve", { label: "Approve", class: "primary" }],
  ["reject", { label: "Reject" }],
  ["retry", { label: "Run it again", class: "primary" }],
  ["reply", { label: "Send reply", class: "primary" }],
]);
const MOST_DRAFTS = 200;

// By question, so that what was typed follows it from the board to the panel and never reaches another question.
const drafts = new Map();
const blank = (question) => ({ args: new Map(), edits: question.edits, text: "", busy: false, error: null });

export const isBeingAnswered = (question) => drafts.has(question.id);

async function answer(job, choice, fields, draft) {
  if (draft.busy) return;
  Object.assign(draft, { busy: true, error: null });
  try {
    const body = { question_id: job.question.id, choice, by: "dashboard" };
    if (choice === "approve" && (draft.args.size || draft.edits)) body.args = readFields(fields, draft.args);
    if (choice === "reply" && !draft.text.trim()) throw new Error("Type a reply first.");
    if (["reply", "reject"].includes(choice) && draft.text.trim()) body.text = draft.text;
    await post(jobPath(job.id, "answers"), body);
    announce("Answer sent.");
  } catch (error) {
    Object.assign(draft, { busy: false, error });
    if (error.status === 409) complain(error.message); // the question, and its message with it, is about to go
  }
  refreshAll();
  redraw();
}

function deadline(question) {
  if (question.expires_at) return `Expires in ${span(between(Date.now(), question.expires_at))}`;
  return question.type === "lock" && "Goes on by itself when its turn comes";
}

/** With `closing`, it keeps its size and says that in place of its buttons. */
export function questionView(job, closing) {
  const { question } = job;
  const draft = drafts.get(question.id) ?? blank(question);
  function keep() {
    drafts.set(question.id, draft);
    if (drafts.size > MOST_DRAFTS) drafts.delete(drafts.keys().next().value);
    return true;
  }
  const barred = question.approvers.length > 0 && !question.approvers.includes(me.name);
  const offered = (choice) =>
    may("answer") && question.choices.includes(choice) && !(barred && ["approve", "retry"].includes(choice));
  const editable = offered("approve") && question.args;
  // Until the tool's schema is known, a Decimal could not be told from other text, so nothing is offered yet.
  if (editable && !inventory.loaded && !inventory.error)
    return h("div.question", { key: question.id }, h("p.prompt", question.prompt), placeholder(inventory, "the tool"));
  const fields = editable ? fieldsOf(toolNamed(question.tool)?.params, draft.edits ?? question.args) : [];
  const send = (choice) => () => keep() && answer(job, choice, fields, draft);
  const text = { value: draft.text, oninput: ({ target }) => (draft.text = target.value) };
  const reply = {
    ...text,
    rows: 2,
    placeholder: "Type your reply",
    "aria-label": "Your reply",
    onkeydown: (event) => (event.key === "Enter" && (event.ctrlKey || event.metaKey) ? send("reply")() : undefined),
  };
  const why = { ...text, placeholder: "Why, if you reject it", "aria-label": "Why, if you reject it" };
  function choiceButton(choice) {
    const { label, ...props } = CHOICES.get(choice) ?? { label: words(choice) };
    return action(label, send(choice), { ...props, key: choice, "aria-disabled": draft.busy });
  }
  const undo = () => keep() && Object.assign(draft, { args: new Map(), edits: null, error: null });
  const showArguments =
    question.type === "lock" ? (body) => disclosure(question.id, "Arguments", body) : (body) => body();
  const fault = draft.error ?? (draft.edits && { message: question.prompt });
  return h(
    "div.question",
    { key: question.id, role: "group", "aria-label": "Question", oninput: keep },
    h("p.prompt", question.prompt),
    holdersView(job),
    barred && h("small", `Only ${question.approvers.join(", ")} may let it run.`),
    fields.length > 0 &&
      h(
        "div.arguments",
        { inert: Boolean(closing), onclick: keep },
        fieldsView(fields, draft.args, question.id, fault),
      ),
    !editable && Object.keys(question.args ?? {}).length > 0 && showArguments(() => valueBlock(question.args)),
    offered("reply") && h("textarea.input", reply),
    formError(draft.error?.message),
    h(
      "div.actions",
      { class: closing && "closed" },
      question.choices.filter((choice) => choice !== "stop_other" && offered(choice)).map(choiceButton),
      offered("reject") && h("input.input.why", why),
      stopButton(job),
      (draft.args.size > 0 || draft.edits) && button("Undo edits", undo, { class: "quiet" }),
      h("small", deadline(question)),
      closing && h("p.closing", { role: "status" }, closing),
    ),
  );
}
