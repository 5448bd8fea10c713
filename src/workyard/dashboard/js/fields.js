// The controls of a form whose fields come from a JSON Schema.
import { randomId } from "./api.js";
import { h, redraw } from "./dom.js";
import { asText, size } from "./format.js";
import { icon } from "./icons.js";
import { FORMATS, childrenOf, faultIn, itemOptions, typedIn } from "./schema.js";
import { button, iconButton } from "./widgets.js";

const HINTS = { json: "As JSON.", lines: "One per line.", moment: "In your time zone." };
const LISTS = ["list", "map", "choices", "lines"];
const NESTED = ["group", "tuple", "list", "map", "choices"];

function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

/** A file input that hands over its files, and shows in place why `take` refused them. */
export function filePicker(take, props) {
  async function onchange({ target }) {
    const files = [...target.files];
    target.value = "";
    try {
      await take(files);
    } catch (error) {
      target.setCustomValidity(error.message);
      target.reportValidity();
      setTimeout(() => target.setCustomValidity(""), 3000);
    }
    redraw();
  }
  return h("input.file-picker", { type: "file", onchange, ...props });
}

function filesControl(field, { draft }) {
  const files = () => typedIn(field, draft);
  async function add(chosen) {
    const added = await Promise.all(chosen.map(attachment));
    draft.set(field.key, [...files(), ...added]);
  }
  return [
    h(
      "div.drop",
      icon("upload"),
      "Choose files, or drop them here",
      filePicker(add, { multiple: true, "aria-label": field.label }),
    ),
    files().map((file, n) =>
      h(
        "div.file",
        icon("file"),
        h("span.clip", file.name),
        h("small", size(Math.floor((String(file.data).replace(/=+$/, "").length * 3) / 4))),
        iconButton("close", `Remove ${file.name}`, () => draft.set(field.key, files().toSpliced(n, 1))),
      ),
    ),
  ];
}

function choicesControl(field, { draft }) {
  const chosen = typedIn(field, draft);
  function box(option) {
    const others = chosen.filter((other) => other !== option);
    const oninput = ({ target }) => draft.set(field.key, target.checked ? [...others, option] : others);
    return h("label", h("input", { type: "checkbox", checked: chosen.includes(option), oninput }), asText(option));
  }
  return h("div.choices", itemOptions(field).map(box));
}

function rowsControl(field, form) {
  const ids = typedIn(field, form.draft);
  const change = (rows) => () => form.draft.set(field.key, rows());
  const row = (inner, n) =>
    h(
      "div.field-row",
      { key: inner.key },
      fieldView(inner, form),
      iconButton(
        "close",
        `Remove ${inner.label}`,
        change(() => ids.toSpliced(n, 1)),
      ),
    );
  const add = change(() => [...ids, randomId()]);
  return [
    childrenOf(field, form.draft).map(row),
    button([icon("plus"), `Add to ${field.label}`], add, { class: "quiet" }),
  ];
}

function menu(props, unset, labels) {
  const options = labels.map((label, index) => h("option", { value: index }, label));
  return h("select.input", props, unset && h("option", { value: "" }, unset), options);
}

function control(field, form, shared) {
  const { widget, schema, key } = field;
  if (widget === "files") return filesControl(field, form);
  if (widget === "choices") return choicesControl(field, form);
  if (widget === "list" || widget === "map") return rowsControl(field, form);
  if (widget === "group" || widget === "tuple") return childrenOf(field, form.draft).map((one) => fieldView(one, form));
  const raw = typedIn(field, form.draft);
  const oninput = ({ target }) => form.draft.set(key, widget === "flag" ? target.checked : target.value);
  if (widget === "flag") return h("input", { ...shared, oninput, type: "checkbox", checked: raw });
  const props = { ...shared, oninput, value: raw, required: field.required && field.shown === undefined };
  const unset = field.shown === undefined && (field.required ? "Choose…" : "Not set");
  if (widget === "choice")
    return menu(
      props,
      unset,
      schema.enum.map((option) => asText(option)),
    );
  if (widget === "union") {
    const member = field.members[raw];
    const inner = member && member.widget !== "none" && { ...member, label: `${field.label} value`, description: null };
    const titles = field.members.map(({ title }) => title);
    return [menu(props, unset || (field.chosen < 0 && "Not set"), titles), inner && fieldView(inner, form, "inner")];
  }
  const format = FORMATS[schema.format];
  // An empty box leaves the field out, except where it is empty text or no lines.
  const defaults = field.fallback != null && (format || !["text", "lines"].includes(widget));
  Object.assign(props, {
    placeholder: defaults ? `Default: ${asText(field.fallback)}` : format?.like,
    autocomplete: "off",
  });
  if (widget === "moment") return h("input.input", { ...props, type: "datetime-local" });
  if (format) return h("input.input", { ...props, type: (!raw || format.pattern.test(raw)) && format.input });
  if (widget === "number" || widget === "decimal")
    return h("input.input", { ...props, inputmode: schema.minimum >= 0 ? "decimal" : null });
  const rows = Math.min(12, Math.max(field.rows ?? (widget === "text" ? 1 : 2), raw.split("\n").length));
  const classes = [widget === "json" && "mono", field.rows && "tall"].filter(Boolean).join(" ");
  return h("textarea.input", { ...props, rows, class: classes, spellcheck: "false" });
}

function fieldView(field, form, inner) {
  const id = `${form.scope}-${field.key}`;
  const fault = (!inner || form.error?.key) && faultIn(field, form.error);
  const nested = NESTED.includes(field.widget);
  const wide = nested || field.widget === "json" || /\n|.{20}/.test(asText(field.value));
  const marks = [field.required && field.widget !== "flag" && "required", inner && field.widget !== "flag" && "unseen"];
  const unset = !field.required && field.shown === undefined && !form.draft.has(field.key);
  const unknown = unset && LISTS.includes(field.widget) && "Left as it is, it gets its default.";
  const name = { class: marks.filter(Boolean).join(" "), title: field.description };
  return h(
    nested ? "fieldset.field" : "div.field",
    { key: id, class: `field-${field.widget}${wide ? " field-wide" : ""}` },
    nested ? h("legend", name, field.label) : h("label", { ...name, for: id }, field.label),
    field.action,
    control(field, form, { id, "aria-describedby": `${id}-hint ${id}-fault`, "aria-invalid": fault ? true : null }),
    h("small.hint", { id: `${id}-hint` }, [field.description, HINTS[field.widget], unknown].filter(Boolean).join(" ")),
    h("small.form-error", { id: `${id}-fault` }, fault),
  );
}

/** `scope` keeps ids apart when a page has several forms. `error` is shown at the field that it names. */
export const fieldsView = (fields, draft, scope, error) => fields.map((one) => fieldView(one, { draft, scope, error }));
