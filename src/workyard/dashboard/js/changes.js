// What changed in a job's state from one checkpoint to the next.
import { h } from "./dom.js";
import { plural } from "./format.js";

const MOST = 30;
const LONGEST = 200;

const isNested = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);

function* differences(before, after, path = []) {
  if (isNested(before) && isNested(after) && Array.isArray(before) === Array.isArray(after)) {
    const own = (value, name) => (Object.hasOwn(value, name) ? value[name] : undefined);
    for (const name of new Set([...Object.keys(before), ...Object.keys(after)]))
      yield* differences(own(before, name), own(after, name), [...path, name]);
  } else if (JSON.stringify(before) !== JSON.stringify(after)) yield { path, before, after };
}

function side(tag, value) {
  const text = JSON.stringify(value);
  return text && h(tag, text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text);
}

export function changesView(earlier, checkpoint) {
  const found = (checkpoint.changes ??= [...differences(earlier.state, checkpoint.state)]);
  const since = earlier.step ? `checkpoint ${earlier.step}` : "the input";
  const row = ({ path, before, after }) =>
    h("li", h("code", path.join(".") || "state"), " ", side("del", before), " ", side("ins", after));
  return [
    h("p.note", `${found.length ? plural(found.length, "change") : "No change"} since ${since}`),
    found.length > 0 && h("ul.changes", { "aria-label": "Changes" }, found.slice(0, MOST).map(row)),
  ];
}
