// The schedules, with their next and last runs.
import { get } from "./api.js";
import { h } from "./dom.js";
import { duration, until } from "./format.js";
import { Source } from "./live.js";
import { jobLink } from "./mentions.js";
import { operate, pathOf } from "./operate.js";
import { may } from "./role.js";
import { go, jobHref, listHref, route } from "./route.js";
import { action, empty, formError, part, placeholder, timeAgo } from "./widgets.js";

let schedules = [];
const source = new Source(
  async () => (schedules = (await get("schedules")).items),
  (event) => event.type === "job.created",
  () => route.view === "schedules",
);

function controls({ name, paused }) {
  const [change, label, done] = paused ? ["resume", "Resume", "Resumed"] : ["pause", "Pause", "Paused"];
  async function runNow() {
    const job = await operate(`Started ${name}`, pathOf("schedules", name, "trigger"));
    if (job) go(jobHref(job.id));
  }
  return h(
    "div.actions",
    action(label, () => operate(`${done} ${name}`, pathOf("schedules", name, change)), { key: change }),
    action("Run now", runNow),
  );
}

function row(schedule) {
  const { name, kind, cron, every, timezone, paused, next_run, last_run, last_job_id, error } = schedule;
  return h(
    "li.resource.entry",
    { key: name, "aria-label": name },
    h(
      "div",
      h("a", { href: listHref({ label: `schedule:${name}` }) }, h("strong", name)),
      h(
        "p.facts",
        h("span", kind),
        h(
          "span",
          cron ? [h("code", cron), ` in ${timezone}`] : `Every ${every < 120 ? `${every}s` : duration(1000 * every)}`,
        ),
      ),
    ),
    h(
      "dl.details",
      h("dt", "Next"),
      h("dd", paused ? h("span.badge", { "data-tone": "attention" }, "Paused") : next_run ? until(next_run) : "Never"),
      h("dt", "Last"),
      h("dd.last-run", last_run ? timeAgo(last_run) : "Not yet", last_job_id && jobLink(last_job_id)),
    ),
    may("operate") && controls(schedule),
    formError(error),
  );
}

export function schedulesView() {
  const none = empty("clock", "No schedules", h("p", "Add one with ", h("code", "app.schedule"), "."));
  return part(
    "Schedules",
    null,
    !source.loaded ? placeholder(source, "the schedules") : schedules.length ? h("ul", schedules.map(row)) : none,
  );
}
