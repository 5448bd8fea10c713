// Who has what a job waits for, as of now, and the button that stops one of them.
import { jobPath } from "./api.js";
import { h } from "./dom.js";
import { shortId, titleOf } from "./format.js";
import { jobLink, mention } from "./mentions.js";
import { operate } from "./operate.js";
import { may } from "./role.js";
import { action } from "./widgets.js";

const NAMED = 3;

export function holdersView({ waiting }) {
  const ids = [...new Set([waiting?.stoppable, ...(waiting?.holders ?? []).map(({ job_id }) => job_id)])].filter(
    Boolean,
  );
  const more = ids.length > NAMED && h("span", `and ${ids.length - NAMED} more`);
  return ids.length > 0 && h("p.holders", h("span", "Held by"), ids.slice(0, NAMED).map(jobLink), more);
}

export function stopButton(job) {
  const id = job.waiting?.stoppable;
  if (!id || !may("answer")) return null;
  const holder = mention(id).job;
  const stop = () =>
    operate(`Stopping ${shortId(id)}`, jobPath(job.id, "stop-other"), { holder_id: id, by: "dashboard" });
  // The key makes another holder another button, which has to settle before it takes a click.
  return action(`Stop ${shortId(id)} and go first`, stop, {
    key: id,
    class: "danger",
    title: `Cancel ${holder ? titleOf(holder) : "that job"}`,
  });
}
