// Small pieces that several views share.
import { h, redraw } from "./dom.js";
import { ago, asText, moment, statusOf } from "./format.js";
import { icon } from "./icons.js";
import { outage } from "./live.js";

const LONGEST_VALUE = 50_000;
const opened = new Set();

export function statusBadge(job) {
  const { label, tone } = statusOf(job);
  return h("span.badge", { "data-tone": tone }, label);
}

export function statusMark(job) {
  const status = statusOf(job);
  return h("span.mark", { "data-tone": status.tone }, icon(status.icon));
}

export const timeAgo = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

export const button = (label, onclick, props = {}) => h("button.button", { type: "button", onclick, ...props }, label);

/** A button that changes something in the fleet. See settling.js. */
export const action = (label, onclick, props = {}) => button(label, onclick, { "data-acts": true, ...props });

export const iconButton = (name, label, onclick, props = {}) =>
  button(icon(name), onclick, { class: "quiet square", "aria-label": label, title: label, ...props });

export const callout = (tone, title, ...body) =>
  h("div.callout", { "data-tone": tone }, icon("warning"), h("div", h("strong", title), body));

export const formError = (message) => message && h("p.form-error", { role: "alert" }, message);

export const empty = (name, title, ...body) => h("div.empty", h("span.empty-icon", icon(name)), h("h3", title), body);

export const section = (title, aside, ...body) =>
  h("section.section", { "aria-label": title, tabindex: -1 }, h("header", h("h3", title), aside), body);

/** A part of a screen, with its heading above its card. */
export const part = (title, aside, ...body) =>
  h("section", { key: title, "aria-label": title }, h("header.heading", h("h2", title), aside), h("div.card", body));

/** One of a few, as `[[value, label], ...]`. */
export const switcher = (label, options, current, choose) =>
  h(
    "div.switcher",
    { role: "group", "aria-label": label },
    options.map(([value, text]) => button(text, () => choose(value), { "aria-pressed": value === current })),
  );

/** What stands in for a source's data until it has some. */
export function placeholder(source, what) {
  if (!source.error) return h("div.skeleton", { role: "img", "aria-label": `Loading ${what}` }, h("i"), h("i"), h("i"));
  const again = button("Try again", () => source.refreshNow());
  // An outage has a bar of its own, which gives the reason once.
  return empty("warning", `Could not load ${what}`, !outage() && [h("p", source.error.message), again]);
}

export function valueBlock(value) {
  const text = asText(value, 2);
  const cut = text.length > LONGEST_VALUE ? "\n… The rest is left out here; `workyard export` has all of it." : "";
  return h("pre.value", { tabindex: 0 }, text.slice(0, LONGEST_VALUE) + cut);
}

/** `body` is called only while it is open, as it may be large. */
export function disclosure(key, summary, body) {
  function ontoggle({ target }) {
    opened[target.open ? "add" : "delete"](key);
    redraw();
  }
  const open = opened.has(key);
  return h("details.disclosure", { key, open, ontoggle }, h("summary", icon("next"), summary), open && body());
}
