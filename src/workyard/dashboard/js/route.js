// The address holds what is open (`#/jobs/ID`, `#/chat`, `#/fleet`) and the list's filters (`?status=failed`).
const VIEWS = ["chat", "fleet"];

/** `view` is the tab that a narrow screen shows, and the one to go back to from a job. */
export const route = { view: "jobs", job: null };

export const jobHref = (id) => `#/jobs/${encodeURIComponent(id)}`;
export const viewHref = (view) => (view === "jobs" ? "#/" : `#/${view}`);

export const filter = (name) => new URLSearchParams(location.search).get(name) ?? "";

export function setFilters(values) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
}

export function watchRoute(changed) {
  function read() {
    const [, first, id] = location.hash.split("/");
    route.job = (first === "jobs" && id?.toLowerCase()) || null;
    if (!route.job) route.view = VIEWS.includes(first) ? first : "jobs";
    changed();
  }
  addEventListener("hashchange", read);
  read();
}
