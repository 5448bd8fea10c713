// Each kind's limits and its busiest keys, to change, pause and resume.
import { get } from "./api.js";
import { catalog, kinds } from "./catalog.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { Source } from "./live.js";
import { operate, pathOf } from "./operate.js";
import { may } from "./role.js";
import { listHref, route } from "./route.js";
import { asNumber, setting } from "./setting.js";
import { action, empty, part, placeholder } from "./widgets.js";

let limits = [];
const otherKeys = new Map();

const source = new Source(
  async () => (limits = await Promise.all(catalog.kinds.map(({ name }) => get(pathOf("kinds", name, "limits"))))),
  undefined,
  () => route.view === "limits" && kinds.loaded,
);

function pauseButton(kind, key, paused) {
  const [change, label, done] = paused ? ["resume", "Resume", "Resumed"] : ["pause", "Pause", "Paused"];
  const act = () => operate(`${done} ${key ?? kind}`, pathOf("kinds", kind, change), { key });
  return may("operate") && action(label, act, { key: change, "aria-label": `${label} ${key ?? kind}` });
}

function row(kind, key, { concurrency, rate, weight, paused }, title, facts) {
  const limit = (name, label, value, read) =>
    setting(JSON.stringify([kind, key, name]), label, value, (text) =>
      operate(`Changed ${key ?? kind}`, pathOf("kinds", kind, "limits"), { key, [name]: read(text) }, "PATCH"),
    );
  return h(
    "li.resource.entry",
    { key: key ?? "", "aria-label": key ?? kind, class: key !== null && "nested" },
    h("div", title, " ", paused && h("span.badge", { "data-tone": "attention" }, "Paused"), h("p.facts", facts)),
    h(
      "div.settings",
      limit("concurrency", "At once", concurrency, asNumber),
      limit("rate", "Rate", rate, (text) => text),
      key !== null && limit("weight", "Weight", weight, asNumber),
    ),
    h("div.actions", pauseButton(kind, key, paused)),
  );
}

function otherKey({ kind, key }) {
  const text = otherKeys.get(kind) ?? "";
  const oninput = ({ target }) => otherKeys.set(kind, target.value);
  return h(
    "li.resource.nested",
    h(
      "div.setting",
      h("label", h("small", `Another ${key}`), h("input.input", { value: text, oninput })),
      text.trim() && pauseButton(kind, text.trim(), false),
    ),
  );
}

function kindRows(its) {
  const { kind, key, held, keys } = its;
  const facts = [key && `Limits are for each ${key}`, held > 0 && `${count(held)} held back`]
    .filter(Boolean)
    .join(". ");
  return h(
    "ul.kind",
    { key: kind },
    row(kind, null, its, h("a", { href: listHref({ kind }) }, h("strong", kind)), facts),
    key &&
      keys.map((one) =>
        row(kind, one.key, one, one.key, `${count(one.active)} under way, ${count(one.held)} held back`),
      ),
    key && may("operate") && otherKey(its),
  );
}

export function limitsView() {
  if (!source.loaded) source.catchUp();
  const body = limits.length ? limits.map(kindRows) : empty("limits", "No kinds yet");
  const hint = h("small", "A rate is like 100/m. An empty box goes back to the app's own limit");
  return part("Limits", hint, source.loaded ? body : placeholder(source, "the limits"));
}
