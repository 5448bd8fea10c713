// The fleet over time: throughput, failures, backlog and waiting time, and what the failures were.
import { get } from "./api.js";
import { h } from "./dom.js";
import { clock, count, duration, moment, plural } from "./format.js";
import { Source } from "./live.js";
import { filter, listHref, route, setFilters } from "./route.js";
import { empty, part, placeholder, switcher, timeAgo } from "./widgets.js";

const SPANS = [
  ["10m", "10 minutes"],
  ["hour", "Hour"],
  ["day", "Day"],
];
const seconds = (value) => duration(1000 * value);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const CHARTS = [
  {
    title: "Throughput",
    tone: "good",
    of: (p) => p.completed + p.partial_success,
    says: (all) => `${count(sum(all))} completed`,
  },
  { title: "Failures", tone: "bad", of: (p) => p.failed, says: (all) => `${count(sum(all))} failed` },
  {
    title: "Backlog",
    tone: "active",
    of: (p) => p.queued + p.waiting_lock,
    says: (all) => `At most ${count(Math.max(...all))} queued or in line`,
  },
  {
    title: "Waiting time",
    tone: "waiting",
    of: (p) => Math.max(p.mean_wait_seconds ?? 0, p.oldest_ready_seconds),
    says: (all) => `At most ${seconds(Math.max(...all))} for a worker`,
    show: seconds,
  },
];

let overview = null;
const span = () => SPANS.find(([name]) => name === filter("span"))?.[0] ?? "hour";

const source = new Source(
  async () => {
    const asked = span();
    overview = { ...(await get("overview", { span: asked })), span: asked };
  },
  undefined,
  () => route.view === "overview",
);

function chart({ title, tone, of, says, show = count }) {
  const { points, interval_seconds } = overview;
  const values = points.map(of);
  const top = Math.max(...values);
  const bar = (point, n) => {
    const height = top ? (100 * values[n]) / top : 0;
    return h(
      "g",
      h("title", `${moment(point.at)}: ${point.sampled ? show(values[n]) : "nothing was running"}`),
      h("rect.column", { x: n, y: 0, width: 1, height: 100, class: !point.sampled && "unknown" }),
      h("rect.bar", { x: n + 0.1, y: 100 - height, width: 0.8, height }),
    );
  };
  const picture = { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none", role: "img" };
  return part(
    title,
    h("small", says(values)),
    h(
      "div.chart",
      { "data-tone": tone },
      h(
        "small",
        `Highest: ${show(top)}. Each bar is ${interval_seconds < 60 ? `${interval_seconds} s` : `${interval_seconds / 60} min`}`,
      ),
      h("svg", { ...picture, "aria-label": `${title}: ${says(values)}` }, points.map(bar)),
      h("div.axis", h("time", clock(points[0].at)), h("time", clock(points[points.length / 2].at)), h("small", "Now")),
    ),
  );
}

function failure({ kind, code, count: times, last_at }) {
  return h(
    "li",
    { key: `${kind} ${code}` },
    h(
      "a.row",
      { href: listHref({ status: "failed", kind, error_code: code }) },
      h("span.row-text", h("span.row-title.clip", code), h("span.facts", kind)),
      h("span.badge", { "data-tone": "bad" }, plural(times, "failure")),
      timeAgo(last_at),
    ),
  );
}

export function overviewView() {
  if (overview && overview.span !== span() && !source.error) source.refresh();
  const heading = h(
    "header.heading",
    h("h2", "Overview"),
    switcher("Period", SPANS, span(), (value) => setFilters({ span: value })),
  );
  if (!overview) return [heading, placeholder(source, "the overview")];
  const { failures } = overview;
  return [
    heading,
    h("div.tiles", CHARTS.map(chart)),
    part(
      "Failures by kind and error code",
      null,
      failures.length ? h("ul.rows", failures.map(failure)) : empty("done", "None in this period"),
    ),
  ];
}
