// The form that starts a job of any kind, made from the kind's input schema.
import { post, randomId } from "./api.js";
import { catalog, kindNamed, kinds, toolNamed } from "./catalog.js";
import { h, redraw } from "./dom.js";
import { fieldsOf, fieldsView, filePicker, readFields } from "./fields.js";
import { refreshAll } from "./live.js";
import { go, jobHref } from "./route.js";
import { button, disclosure, empty, formError, iconButton, placeholder } from "./widgets.js";

const OPTIONS = fieldsOf({
  properties: {
    priority: { enum: ["high", "normal", "low"], default: "normal" },
    delay: { type: "number", minimum: 0, description: "Seconds to wait before it starts." },
    labels: { type: "array", items: { type: "string" }, description: "As name:value." },
  },
});

// Kept by kind and by tool until the job starts, so that looking at another one, or closing the form, loses nothing.
const drafts = new Map();
const draftOf = (name) => drafts.get(name) ?? drafts.set(name, new Map()).get(name);
const state = { open: false, kind: null, tool: null, busy: false, error: null, attempt: null };

const dialog = () => document.querySelector("#start");
const chosenKind = () => kindNamed(state.kind) ?? kindNamed("diagram") ?? catalog.kinds[0];
const chosenTool = () => toolNamed(state.tool) ?? catalog.tools[0];

export function openStart() {
  state.open = true;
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
      fields: fieldsOf(tool.params),
      input: (args) => ({ tool: tool.name, args }),
    };
  const fields = fieldsOf(kind.input_schema);
  const main = fields.find((field) => field.name === kind.text_field && field.widget === "text");
  if (main) {
    const load = async ([file]) => file && draftOf(kind.name).set(main.name, await readText(file));
    Object.assign(main, {
      rows: 5,
      action: h("span.load", "Load a file", filePicker(load, { "aria-label": "Load a file" })),
    });
  }
  return { name: kind.name, fields, input: (values) => values };
}

function readOptions() {
  const { labels = [], ...options } = readFields(OPTIONS, draftOf(":options"));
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
    // The same order sent again, after a reply that was lost, must not start a second job.
    const text = JSON.stringify(order);
    if (state.attempt?.text !== text) state.attempt = { text, key: randomId() };
    const job = await post("jobs", order, { "Idempotency-Key": state.attempt.key });
    state.attempt = null;
    drafts.delete(form.name);
    drafts.delete(":options");
    dialog().close();
    go(jobHref(job.id));
    refreshAll();
  } catch (error) {
    state.error = error.message;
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
      { id: `choose-${what}`, value: chosen.name, oninput },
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
      fieldsView(form.fields, draftOf(form.name), `start-${form.name}`),
      disclosure("start:options", "Priority, delay and labels", () =>
        h("div.stack", fieldsView(OPTIONS, draftOf(":options"), "option")),
      ),
    ),
    h(
      "footer",
      formError(state.error),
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
    h("h2", { id: "start-title" }, "New job"),
    iconButton("close", "Close form", () => dialog().close()),
  );
  return h(
    "dialog.dialog",
    { id: "start", "aria-labelledby": "start-title", onclose },
    state.open && [title, formView()],
  );
}
