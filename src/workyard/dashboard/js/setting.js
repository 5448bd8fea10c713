// A value that an operator may change in place.
import { h } from "./dom.js";
import { may } from "./role.js";
import { action } from "./widgets.js";

const typed = new Map();

/** `save` is given the text, or null for an empty box, and gives whether it was taken. */
export function setting(id, label, value, save, placeholder = "None") {
  if (!may("operate")) return h("small", `${label}: ${value ?? placeholder}`);
  const text = typed.get(id) ?? String(value ?? "");
  async function onsubmit(event) {
    event.preventDefault();
    if (typed.has(id) && (await save(text.trim() || null))) typed.delete(id);
  }
  const oninput = ({ target }) => typed.set(id, target.value);
  return h(
    "form.setting",
    { key: id, onsubmit },
    h("label", h("small", label), h("input.input", { value: text, oninput, placeholder, autocomplete: "off" })),
    typed.has(id) && action("Save", null, { type: "submit", class: "primary" }),
  );
}

/** Text that is no number is sent as it is, for the server to say what is wrong with it. */
export const asNumber = (text) => (text !== null && Number.isFinite(Number(text)) ? Number(text) : text);
