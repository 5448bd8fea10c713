// The form that starts a job of any kind, made from the kind's input schema.
import { Attempt, parse } from "./api.js";
import { catalog, kindNamed, kinds, toolNamed } from "./catalog.js";
import { h, redraw } from "./dom.js";
import { fieldsView, filePicker } from "./fields.js";
import { refreshAll } from "./live.js";
import { go, jobHref } from "./route.js";
import { fieldsOf, readFields } from "./schema.js";
import { button, disclosure, empty, formError, iconButton, placeholder } from "./widgets.js";

const OPTIONS = {
  properties: {
    priority: { enum: ["high", "normal", "low"], default: "normal" },
    delay: { type: "number", minimum: 0, description: "Seconds to wait before it starts." },
    max_cost: { type: "number", minimum: 0, description: "Dollars that it and its children may spend on models." },
    labels: { type: "array", items: { type: "string" }, description: "As name:value." },
  },
};
const SAVED = "workyard.form";
const MASK = '"**********"';

// Kept by kind and by tool until the job starts, so that looking at another one, or closing the form, loses nothing.
const drafts = new Map();
const kept = () => state.again?.drafts ?? drafts;
const draftOf = (name) => kept().get(name) ?? kept().set(name, new Map()).get(name);
// `again` is the job that is being run again: its input and options, and drafts of its own.
const state = { open: false, kind: null, tool: null, again: null, busy: false, error: null };
const attempt = new Attempt();

// A reload or a slip of the Back button loses nothing either, as far as the tab has room for it.
addEventListener("pagehide", () => {
  const listed = (all) => [...all].map(([name, draft]) => [name, [...draft]]);
  const again = state.again && { ...state.again, drafts: listed(state.again.drafts) };
  try {
    const { kind, tool } = state;
    sessionStorage.setItem(SAVED, JSON.stringify({ kind, tool, typed: listed(drafts), again, unanswered: attempt }));
  } catch {} // full or blocked
});
try {
  const { typed = [], again, unanswered, ...chosen } = parse(sessionStorage.getItem(SAVED) ?? "{}");
  const restored = (all, into) => all.reduce((map, [name, entries]) => map.set(name, new Map(entries)), into);
  sessionStorage.removeItem(SAVED);
  restored(typed, drafts);
  Object.assign(state, chosen, { again: again && { ...again, drafts: restored(again.drafts, new Map()) } });
  Object.assign(attempt, unanswered);
} catch {} // blocked

const dialog = () => document.querySelector("#start");
const chosenKind = () => kindNamed(state.again?.kind ?? state.kind) ?? kindNamed("diagram") ?? catalog.kinds[0];
const chosenTool = () =>
  state.again ? toolNamed(state.again.input.tool) : (toolNamed(state.tool) ?? catalog.tools[0]);
const optionFields = () => fieldsOf(OPTIONS, state.again?.options);

export function openStart() {
  state.again = null;
  show();
}

/** `first` is the state of the job's first checkpoint, which may have more than its input. */
export function inputOf(job, first) {
  const { properties, additionalProperties } = kindNamed(job.kind).input_schema;
  return Object.fromEntries(
    Object.entries(first).filter(([name]) => !properties || additionalProperties || name in properties),
  );
}

export function runAgain(job, input) {
  const own = Object.entries(job.labels).filter(([name]) => !["conversation", "schedule"].includes(name));
  const options = { priority: job.priority, max_cost: job.budget?.limit, labels: own.map((label) => label.join(":")) };
  if (state.again?.id !== job.id) state.again = { id: job.id, kind: job.kind, input, options, drafts: new Map() };
  show();
}

function show() {
  Object.assign(state, { open: true, error: null });
  redraw(() => {
    dialog().showModal();
    dialog().querySelector("textarea, input.input")?.focus();
  });
}

async function readText(file) {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    throw new Error(`${file.name} is not UTF-8 text.`);
  }
}

/** The fields to show, and how their values become the job's input. */
function formOf(kind) {
  const tool = kind.name === "tool" && kind.input_schema.properties?.args && chosenTool();
  if (tool)
    return {
      tool,
      name: `tool:${tool.name}`,
      fields: fieldsOf(tool.params, state.again?.input.args),
      input: (args) => ({ tool: tool.name, args }),
    };
  const fields = fieldsOf(kind.input_schema, state.again?.input);
  const main = fields.find((field) => field.name === kind.text_field && field.widget === "text");
  if (main) {
    const load = async ([file]) => file && draftOf(kind.name).set(main.key, await readText(file));
    Object.assign(main, {
      rows: 5,
      action: h("span.load", "Load a file", filePicker(load, { "aria-label": "Load a file" })),
    });
  }
  return { name: kind.name, fields, input: (values) => values };
}

function readOptions() {
  const { labels = [], ...options } = readFields(optionFields(), draftOf(":options"));
  const pairs = labels.map((label) =>
    label
      .match(/^([^:]+):(.*)$/)
      ?.slice(1)
      .map((part) => part.trim()),
  );
  if (pairs.includes(undefined)) throw new Error("Give each label as name:value.");
  return { ...options, labels: Object.fromEntries(pairs) };
}

async function submit(event) {
  event.preventDefault();
  if (state.busy) return;
  Object.assign(state, { busy: true, error: null });
  try {
    const form = formOf(chosenKind());
    const order = {
      kind: chosenKind().name,
      input: form.input(readFields(form.fields, draftOf(form.name))),
      ...readOptions(),
    };
    if (state.again && JSON.stringify(order.input).includes(MASK))
      throw new Error("A secret is not shown here. Type it again in place of its stars.");
    const job = await attempt.post("jobs", order);
    kept().delete(form.name);
    kept().delete(":options");
    dialog().close();
    go(jobHref(job.id));
    refreshAll();
  } catch (error) {
    state.error = error;
  }
  state.busy = false;
  redraw();
}

function chooser(what, label, options, chosen) {
  const oninput = ({ target }) => Object.assign(state, { [what]: target.value, error: null });
  return h(
    "div.field",
    h("label", { for: `choose-${what}` }, label),
    h(
      "select.input",
      { id: `choose-${what}`, value: chosen.name, oninput, disabled: Boolean(state.again) },
      options.map(({ name }) => h("option", { key: name, value: name }, name)),
    ),
    h("small.hint", chosen.description?.split("\n\n")[0]),
  );
}

function formView() {
  const kind = chosenKind();
  if (!kinds.loaded) return placeholder(kinds, "the kinds");
  if (!kind) return empty("jobs", "No kinds yet", h("p", "A worker publishes its kinds when it starts."));
  const form = formOf(kind);
  return h(
    "form",
    { onsubmit: submit },
    h(
      "div.dialog-body",
      chooser("kind", "Kind", catalog.kinds, kind),
      form.tool && chooser("tool", "Tool", catalog.tools, form.tool),
      fieldsView(form.fields, draftOf(form.name), `start-${form.name}`, state.error),
      disclosure("start:options", "Priority, delay, budget and labels", () =>
        h("div.stack", fieldsView(optionFields(), draftOf(":options"), "option", state.error)),
      ),
    ),
    h(
      "footer",
      formError(state.error?.message),
      button("Close", () => dialog().close()),
      h(
        "button.button.primary",
        { type: "submit", "aria-disabled": state.busy },
        state.busy ? "Starting…" : "Start job",
      ),
    ),
  );
}

export function startView() {
  const onclose = () => (state.open = dialog().open);
  const title = h(
    "header",
    h("h2", { id: "start-title" }, state.again ? "Run again with changes" : "New job"),
    iconButton("close", "Close form", () => dialog().close()),
  );
  return h(
    "dialog.dialog",
    { id: "start", "aria-labelledby": "start-title", onclose },
    state.open && [title, formView()],
  );
}
