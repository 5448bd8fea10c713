// The address is the only state of what is shown. Its hash has the screen and the open job (`#/chat`, `#/jobs/ID`,
// `#/fleet/jobs/ID`), and its query has the list's filters and page (`?status=failed&q=team:red`).
const PLACE = /^#(?:\/(?!jobs\/)([^/]*))?(?:\/jobs\/([^/]+))?/;

/** Read from the address, and never set. `view` is the screen, which an open job's panel lies beside or over. */
export const route = { view: "jobs", job: null };

let views = [];
let changed = () => {};
let run = null;

export const viewHref = (view) => (view === "jobs" ? "#/" : `#/${view}`);
export const jobHref = (id, view = route.view) =>
  `${view === "jobs" ? "#" : viewHref(view)}/jobs/${encodeURIComponent(id)}`;

export const filters = (name) => new URLSearchParams(location.search).getAll(name).filter(Boolean);
export const filter = (name) => filters(name)[0] ?? "";

function withValues(search, values) {
  const query = new URLSearchParams(search);
  for (const [name, given] of Object.entries(values)) {
    query.delete(name);
    for (const value of [given].flat()) if (value) query.append(name, value);
  }
  return query.size ? `?${query}` : "";
}

/** The list with these filters and no others: status (a tab), kind, label, parent, error_code, since, until or q. */
export const listHref = (values = {}) => `${location.pathname}${withValues("", values)}#/`;

/** Changes of the same `series` that follow each other, such as keystrokes, are one step of the browser's history. */
export function go(href, series = null) {
  const url = new URL(href, location);
  if (url.href !== location.href) history[series && series === run ? "replaceState" : "pushState"](null, "", url);
  read();
  run = series;
}

/** Change some of the query. An empty value removes its name, and a list repeats it. */
export const setFilters = (values, series) =>
  go(location.pathname + withValues(location.search, values) + location.hash, series);

function read() {
  const [, view, job] = location.hash.match(PLACE) ?? [];
  Object.assign(route, { view: views.includes(view) ? view : "jobs", job: job?.toLowerCase() ?? null });
  run = null;
  changed();
}

// A link to another query of this page would otherwise load it again, and lose what was typed.
function followLink(event) {
  const link = event.target.closest("a[href]");
  const plain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  const url = link && new URL(link.getAttribute("href"), location);
  if (!plain || url?.origin !== location.origin || url.pathname !== location.pathname) return;
  event.preventDefault();
  go(url);
}

export function watchRoute(names, onChange) {
  [views, changed] = [names, onChange];
  addEventListener("popstate", read); // which a change of the hash also fires
  addEventListener("click", followLink);
  read();
}
