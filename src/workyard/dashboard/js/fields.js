// Form fields made from a JSON Schema. A draft holds what was typed, by field; what was not touched is sent as it came.
import { parse } from "./api.js";
import { h, redraw } from "./dom.js";
import { asText, size, words } from "./format.js";
import { icon } from "./icons.js";
import { iconButton } from "./widgets.js";

/** The schema behind references and `X | None`. */
function resolve(schema, root, depth = 0) {
  if (typeof schema !== "object" || !schema) return {};
  const options = (schema.anyOf ?? schema.oneOf ?? schema.allOf ?? []).filter((option) => option.type !== "null");
  const inner = schema.$ref ? root.$defs?.[schema.$ref.split("/").pop()] : options.length === 1 && options[0];
  return inner && depth < 8 ? { ...resolve(inner, root, depth + 1), ...schema } : schema;
}

function widgetFor(schema, root, value) {
  const item = resolve(schema.items, root);
  const fits = (test) => value === undefined || test(value);
  const type = [schema.type ?? typeof value]
    .flat()
    .filter((name) => name !== "null")
    .join();
  if (schema.enum && fits((given) => schema.enum.includes(given))) return "choice";
  if (type === "string" && fits((given) => typeof given === "string")) return "text";
  if (type === "boolean" && fits((given) => typeof given === "boolean")) return "flag";
  if (["integer", "number"].includes(type) && fits((given) => typeof given === "number")) return "number";
  if (type === "array" && value === undefined) {
    if (item.properties?.name && item.properties?.data) return "files";
    if (item.type === "string") return "lines";
  }
  return "json";
}

/** One field for each of the schema's properties, and for each of `values` that it does not know. */
export function fieldsOf(root, values = {}) {
  const top = resolve(root, root ?? {});
  return [...new Set([...Object.keys(top.properties ?? {}), ...Object.keys(values)])].map((name) => {
    const schema = resolve(top.properties?.[name], root);
    const value = Object.hasOwn(values, name) ? values[name] : undefined;
    const required = top.required?.includes(name) ?? false;
    return { name, label: words(name), schema, value, required, widget: widgetFor(schema, root, value) };
  });
}

function initial({ widget, value, schema }) {
  if (widget === "flag") return value ?? schema.default ?? false;
  if (widget === "files") return [];
  if (widget === "choice") return String(schema.enum.indexOf(value ?? schema.default));
  if (value === undefined) return "";
  return widget === "text" ? value : JSON.stringify(value, null, 2);
}

function json(text, complaint) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${complaint} ${error.message}.`);
  }
}

function typed(field, raw) {
  const { widget, label, schema } = field;
  if (widget === "flag") return raw;
  if (widget === "choice") return schema.enum[raw];
  if (widget === "files") return raw.length ? raw.map(({ name, data }) => ({ name, data })) : undefined;
  if (widget === "text") return raw || (field.value === undefined ? undefined : "");
  if (!raw.trim()) return undefined;
  if (widget === "lines")
    return raw
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  if (widget === "json") return json(raw, `${label} is not valid JSON:`);
  if (!Number.isFinite(Number(raw))) throw new Error(`${label} must be a number.`);
  return /^-?[1-9]\d*$/.test(raw.trim()) ? parse(raw) : Number(raw);
}

/** The object that the fields now describe. Throws an error that names a field which cannot be read. */
export function readFields(fields, draft) {
  const entries = fields.map((field) => {
    const needed = field.required && field.widget === "flag" ? initial(field) : undefined;
    const untouched = field.value === undefined ? needed : field.value;
    return [field.name, draft.has(field.name) ? typed(field, draft.get(field.name)) : untouched];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, size: file.size, data: reader.result.split(";base64,")[1] ?? "" });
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

function filesControl({ name, label }, draft) {
  const files = () => draft.get(name) ?? [];
  async function add(chosen) {
    const added = await Promise.all(chosen.map(attachment));
    draft.set(name, [...files(), ...added]);
  }
  const remove = (file) => () =>
    draft.set(
      name,
      files().filter((other) => other !== file),
    );
  return [
    h(
      "div.drop",
      icon("upload"),
      "Choose files, or drop them here",
      filePicker(add, { multiple: true, "aria-label": label }),
    ),
    files().map((file) =>
      h(
        "div.file",
        icon("file"),
        h("span.clip", file.name),
        h("small", size(file.size)),
        iconButton("close", `Remove ${file.name}`, remove(file)),
      ),
    ),
  ];
}

function control(field, draft, id) {
  const { widget, schema, name } = field;
  if (widget === "files") return filesControl(field, draft);
  const raw = draft.get(name) ?? initial(field);
  const oninput = ({ target }) => draft.set(name, widget === "flag" ? target.checked : target.value);
  const shared = { id, oninput, "aria-describedby": `${id}-hint` };
  if (widget === "flag") return h("input", { ...shared, type: "checkbox", checked: raw });
  Object.assign(shared, { value: raw, required: field.required && field.value === undefined });
  if (widget === "choice") {
    const options = schema.enum.map((option, index) => h("option", { value: index }, asText(option)));
    const unset = initial(field) === "-1" && h("option", { value: "" }, field.required ? "Choose…" : "Not set");
    return h("select.input", { ...shared, value: raw === "-1" ? "" : raw }, unset, options);
  }
  const fallback =
    schema.default == null ? "" : widget === "lines" ? schema.default.join("\n") : asText(schema.default);
  Object.assign(shared, { placeholder: field.placeholder ?? fallback, autocomplete: "off" });
  if (widget === "number") return h("input.input", { ...shared, inputmode: schema.minimum >= 0 ? "decimal" : null });
  const rows = Math.min(12, Math.max(field.rows ?? (widget === "text" ? 1 : 2), raw.split("\n").length));
  const classes = [widget === "json" && "mono", field.rows && "tall"].filter(Boolean).join(" ");
  return h("textarea.input", { ...shared, rows, class: classes, spellcheck: "false" });
}

/** `scope` keeps ids apart when a page has several forms. */
export function fieldsView(fields, draft, scope) {
  return fields.map((field) => {
    const id = `${scope}-${encodeURIComponent(field.name)}`;
    const format = { json: "As JSON.", lines: "One per line." }[field.widget];
    return h(
      "div.field",
      { key: id, class: `field-${field.widget}${/\n|.{20}/.test(asText(field.value)) ? " field-wide" : ""}` },
      h("label", { for: id, title: field.schema.description }, field.label),
      field.action,
      control(field, draft, id),
      h("small.hint", { id: `${id}-hint` }, [field.schema.description, format].filter(Boolean).join(" ")),
    );
  });
}
