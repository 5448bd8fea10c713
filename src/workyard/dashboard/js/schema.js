// The fields of a JSON Schema, and the value that a draft of them describes. No DOM.
// A draft holds what was typed, under each field's `key`. What was not touched is sent as it came.
import { parse, parseTyped } from "./api.js";
import { words } from "./format.js";

const MOST_ROWS = 20;
const DEEPEST = 8;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const TYPE_NAMES = { string: "Text", integer: "Whole number", boolean: "Yes or no", array: "List", null: "None" };

/** By `format`: the input's type, what the text must look like, and how to say so. */
export const FORMATS = {
  date: { input: "date", pattern: /^\d{4}-\d\d-\d\d$/, like: "2030-01-31" },
  "date-time": {
    pattern: /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/i,
    like: "2030-01-31T09:00Z",
  },
  time: { pattern: /^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/i, like: "09:30" },
  duration: { pattern: /^-?P(?=T?\d)([\d.]+[YMWD])*(T([\d.]+[HMS])+)?$/i, like: "PT1H30M" },
  uuid: { pattern: /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i, like: "123e4567-e89b-42d3-a456-426614174000" },
  email: { pattern: /^[^\s@]+@[^\s@]+$/, like: "name@example.com" },
  uri: { pattern: /^[a-z][a-z\d+.-]*:\S+$/i, like: "https://example.com" },
  ipv4: { pattern: /^((25[0-5]|2[0-4]\d|1?\d?\d)(\.(?!$)|$)){4}$/, like: "192.0.2.1" },
};

export class FieldError extends Error {
  constructor(field, complaint) {
    super(`${field.label} ${complaint}`);
    this.key = field.key;
  }
}

/** Each thing that a schema allows, with references followed and unions flattened. */
function alternatives(schema, root, depth = 0) {
  if (typeof schema !== "object" || !schema || depth > DEEPEST) return [{}];
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const members =
    ($ref && [$ref === "#" ? root : (root.$defs ?? root.definitions)?.[$ref.split("/").pop()]]) ??
    anyOf ??
    oneOf ??
    (allOf?.length === 1 ? allOf : Array.isArray(own.type) && own.type.map((type) => ({ ...own, type })));
  if (members) return members.flatMap((member) => alternatives(member, root, depth + 1));
  return ["const" in own ? { ...own, enum: [own.const] } : own];
}

function typeOf(value) {
  if (value === null) return "null";
  if (JSON.isRawJSON?.(value) || Number.isInteger(value)) return "integer";
  return Array.isArray(value) ? "array" : typeof value;
}

function fits(schema, value) {
  if (schema.enum) return schema.enum.includes(value);
  if (schema.type && schema.type !== typeOf(value)) return schema.type === "number" && typeOf(value) === "integer";
  const tags = Object.entries(schema.properties ?? {}).filter(([name, own]) => own.const && name in value);
  return (
    tags.every(([name, own]) => value[name] === own.const) && (schema.required ?? []).every((name) => name in value)
  );
}

const isLine = (text) => typeof text === "string" && text && text === text.trim() && !text.includes("\n");

function widgetFor(schema, root, shown) {
  if (shown !== undefined && !fits(schema, shown)) return "json";
  if (schema.enum) return "choice";
  const type = schema.type ?? (shown === undefined ? undefined : typeOf(shown));
  if (type === "string") return schema.format === "date-time" && shown === undefined ? "moment" : "text";
  if (type === "object" && Object.keys(schema.properties ?? {}).length) return "group";
  if (type === "object" && Object.keys(schema.additionalProperties ?? {}).length)
    return Object.keys(shown ?? {}).length > MOST_ROWS ? "json" : "map";
  if (type !== "array") return { boolean: "flag", integer: "number", number: "number", null: "none" }[type] ?? "json";
  if (schema.prefixItems) return "tuple";
  const [item, other] = alternatives(schema.items, root);
  const distinct = new Set(shown).size === (shown ?? []).length;
  if (!other && item.properties?.name && item.properties?.data) return "files";
  if (!other && item.enum && distinct && (shown ?? []).every((one) => item.enum.includes(one))) return "choices";
  if (!other && item.type === "string" && !item.format && !item.enum && (shown ?? []).every(isLine)) return "lines";
  return (other || item.type) && (shown ?? []).length <= MOST_ROWS ? "list" : "json";
}

// Pydantic's Decimal takes a number or a string. Only the string keeps every digit.
function withDecimal(options) {
  const at = options.findIndex((one, n) => one.type === "number" && options[n + 1]?.type === "string");
  return at < 0 || options[at + 1].format || options[at + 1].enum
    ? options
    : options.toSpliced(at, 2, { decimal: true });
}

/** `value` is what the field has already, and `shown` is that or else its default. */
function makeField(place, given, root) {
  const options = withDecimal(alternatives(given, root));
  const shown = place.value !== undefined ? place.value : place.shown !== undefined ? place.shown : given?.default;
  const description = given?.description ?? options[0].description;
  const field = { ...place, root, shown, description, fallback: given?.default };
  const some = options.filter((option) => option.type !== "null");
  const plain = (schema, from) => ({
    schema,
    shown: from,
    widget: schema.decimal ? "decimal" : widgetFor(schema, root, from),
  });
  const only = some.length === 1 && plain(some[0], options.length > 1 ? (shown ?? undefined) : shown);
  const blank = ["text", "moment", "number", "decimal", "choice", "json"].includes(only.widget);
  // An empty box is enough for None only where None is what the field has anyway.
  const simple = options.length === 1 || (blank && shown == null && (!place.required || shown === null));
  const absent = only.widget === "group" && !place.required && shown === undefined;
  if (place.key.split("/").length > 2 * DEEPEST) return { ...field, schema: {}, widget: "json" };
  // The schema does not say what a `default_factory` gives, and a box that is not ticked would say false.
  if (only.widget === "flag" && simple && !place.required && shown === undefined)
    return { ...field, schema: { enum: [true, false] }, widget: "choice" };
  if (only && simple && !absent) return { ...field, ...only, required: place.required && options.length === 1 };
  const chosen = options.findIndex((one) =>
    one.decimal ? ["string", "number", "integer"].includes(typeOf(shown)) : shown !== undefined && fits(one, shown),
  );
  const members = options.map((option, n) => ({
    ...field,
    ...plain(option, n === chosen ? shown : undefined),
    key: `${place.key}/${n}`,
    value: undefined,
    required: true,
    title: option.decimal
      ? "Decimal"
      : (option.title ?? words(option.format ?? TYPE_NAMES[option.type] ?? option.type ?? "JSON")),
  }));
  if (chosen < 0 && shown != null) return { ...field, schema: {}, widget: "json" };
  return { ...field, schema: {}, widget: "union", members, chosen };
}

function child(parent, name, schema, more) {
  const shown = parent.shown && Object.hasOwn(parent.shown, name) ? parent.shown[name] : undefined;
  const key = [parent.key, encodeURIComponent(name)].filter(Boolean).join("/");
  const place = { name, key, path: [...parent.path, name], label: words(name), value: shown, ...more };
  return makeField(place, schema, parent.root);
}

/** The fields inside a group, a tuple, a list or a map, as the draft has them now. */
export function childrenOf(field, draft) {
  const { schema, widget, shown } = field;
  if (widget === "tuple")
    return schema.prefixItems.map((item, n) =>
      child(field, n, item, { label: `${field.label} ${n + 1}`, required: true }),
    );
  if (widget === "group") {
    const names = new Set([...Object.keys(schema.properties ?? {}), ...Object.keys(shown ?? {})]);
    return [...names].map((name) =>
      child(field, name, schema.properties?.[name], { required: schema.required?.includes(name) ?? false }),
    );
  }
  const pair = { type: "object", properties: { name: { type: "string" }, value: schema.additionalProperties } };
  const item = widget === "map" ? { ...pair, required: ["name", "value"] } : schema.items;
  const rows = widget === "map" ? Object.entries(shown ?? {}).map(([name, value]) => ({ name, value })) : shown;
  return typedIn(field, draft).map((id, n) =>
    child({ ...field, shown: rows }, id, item, {
      label: `${field.label} ${n + 1}`,
      path: [...field.path, n],
      required: true,
    }),
  );
}

/** One field for each of the schema's properties, and for each of `values` that it does not know. */
export function fieldsOf(root, values = {}) {
  const [schema] = alternatives(root, root ?? {});
  return childrenOf({ key: "", path: [], widget: "group", schema, shown: values, root: root ?? {} });
}

export const itemOptions = ({ schema, root }) => alternatives(schema.items, root)[0].enum;

/** What a field's control holds. */
export function typedIn(field, draft) {
  const { key, widget, shown, schema } = field;
  if (draft.has(key)) return draft.get(key);
  if (widget === "union") return field.chosen < 0 ? "" : String(field.chosen);
  if (widget === "flag") return shown ?? false;
  if (widget === "files" || widget === "choices") return shown ?? [];
  if (widget === "list" || widget === "map") return Object.keys(shown ?? {}).map((_, n) => n);
  if (widget === "choice" && field.required && schema.enum.length === 1) return "0";
  if (shown === undefined) return "";
  if (widget === "choice") return String(schema.enum.indexOf(shown));
  if (widget === "lines") return shown.join("\n");
  return typeof shown === "string" && widget !== "json" ? shown : JSON.stringify(shown, null, 2);
}

function inThisZone(local) {
  const offset = -new Date(local).getTimezoneOffset();
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  return `${local}${offset < 0 ? "-" : "+"}${two(Math.abs(offset) / 60)}:${two(Math.abs(offset) % 60)}`;
}

function fromText(field, raw) {
  const { widget, schema } = field;
  const [format, text] = [FORMATS[schema.format], raw.trim()];
  if (widget === "text" && !format) return raw || (field.shown === undefined ? undefined : "");
  if (widget === "lines" && (text || field.required || field.shown))
    return raw.split("\n").flatMap((line) => line.trim() || []);
  if (!text) return undefined;
  if (widget === "choice") return schema.enum[raw];
  if (widget === "moment") return inThisZone(text);
  if (widget === "decimal") return text;
  if (widget === "text" && !format.pattern.test(text)) throw new FieldError(field, `must be like ${format.like}.`);
  if (widget === "text") return text;
  if (widget === "number" && !(NUMBER.test(text) && Number.isFinite(Number(text))))
    throw new FieldError(field, "must be a number.");
  if (widget === "number") return /^-?[1-9]\d*$/.test(text) ? parse(text) : Number(text);
  try {
    return parseTyped(raw);
  } catch (error) {
    throw new FieldError(field, `is not valid JSON: ${error.message}.`);
  }
}

function fromControl(field, draft) {
  const { widget } = field;
  const each = () => childrenOf(field, draft).map((inner) => valueOf(inner, draft));
  if (widget === "none") return null;
  if (widget === "group") return readFields(childrenOf(field, draft), draft);
  if (widget === "list" || widget === "tuple") return each();
  if (widget === "map") {
    const pairs = each().map(({ name, value }) => [name, value]);
    if (new Map(pairs).size < pairs.length) throw new FieldError(field, "has the same name twice.");
    return Object.fromEntries(pairs);
  }
  const raw = typedIn(field, draft);
  if (widget === "union") return raw === "" ? undefined : valueOf(field.members[raw], draft);
  if (widget === "files") return raw.map(({ name, data }) => ({ name, data }));
  return widget === "flag" || widget === "choices" ? raw : fromText(field, raw);
}

function valueOf(field, draft) {
  const touched = [...draft.keys()].some((key) => key === field.key || key.startsWith(`${field.key}/`));
  if (!touched && (field.value !== undefined || !field.required)) return field.value;
  const value = !touched && field.shown !== undefined ? field.shown : fromControl(field, draft);
  if (value === undefined && field.required) throw new FieldError(field, "is required.");
  return value === undefined && field.value === null ? null : value;
}

/** The object that the fields now describe. Throws a `FieldError` for a field that cannot be read. */
export function readFields(fields, draft) {
  const entries = fields.map((field) => [field.name, valueOf(field, draft)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** What an error has to say of this very field. The server names one as "a.b: ..." or as "at 'a.b': ...". */
export function faultIn(field, error) {
  if (!error?.message || error.key) return error?.key === field.key && error.message;
  const path = field.path.join(".").replace(/[^\w\s]/g, "\\$&");
  const named = new RegExp(
    String.raw`(?:at '|[:;] )(?:args\.)?${path}'?: (.*?)(?:; \S+: |\. Run \S+ with these.*$|$)`,
    "s",
  );
  return error.message.match(named)?.[1];
}
