// Strokes on a 20 by 20 grid. They are decoration: whatever has an icon also has words.
import { h } from "./dom.js";

const RING = "M10 2.75a7.25 7.25 0 1 0 0 14.5 7.25 7.25 0 0 0 0-14.5z";
const PATHS = {
  alert: `${RING}M10 6.5v4M10 13.5v.01`,
  back: "M12 4.5 6.5 10l5.5 5.5",
  canceled: `${RING}M5 15 15 5`,
  chat: "M5 3.75h10a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9.5L6 16.75v-3H5a2 2 0 0 1-2-2v-6a2 2 0 0 1 2-2z",
  check: "m4.5 10.5 3.5 3.5 7.5-8",
  circle: RING,
  clock: `${RING}M10 6v4l2.5 1.75`,
  close: "m5 5 10 10M15 5 5 15",
  done: `${RING}M6.75 10.25 9 12.5l4.25-4.75`,
  download: "M10 3.5v9M6.25 9 10 12.75 13.75 9M4 16.25h12",
  failed: `${RING}m-2.5 4.75 5 5m0-5-5 5`,
  file: "M11 2.75H6.5a1.75 1.75 0 0 0-1.75 1.75v11c0 1 .75 1.75 1.75 1.75h7c1 0 1.75-.75 1.75-1.75V7zm0 0V7h4.25",
  fleet: "M3.25 4h13.5v4.75H3.25zM3.25 11.25h13.5V16H3.25zM6 6.4v.01M6 13.6v.01",
  half: `${RING}v14.5M12.5 4.5v11M15 6v8`,
  jobs: "M7.5 5.5h9M7.5 10h9M7.5 14.5h9M3.75 5.5v.01M3.75 10v.01M3.75 14.5v.01",
  link: "M8.5 11.5l3-3M9 5.75l1-1a3.7 3.7 0 0 1 5.25 5.25l-1 1M11 14.25l-1 1A3.7 3.7 0 0 1 4.75 10l1-1",
  lock: "M6 9h8a1.5 1.5 0 0 1 1.5 1.5v4.75a1.5 1.5 0 0 1-1.5 1.5H6a1.5 1.5 0 0 1-1.5-1.5V10.5A1.5 1.5 0 0 1 6 9zm1 0V6.25a3 3 0 0 1 6 0V9",
  limits: "M3.25 6h7m3.5 0h3M3.25 14h3m3.5 0h7M12 4v4M8 12v4",
  logout: "M8 3.75H4.25v12.5H8M12.5 6.5 16 10l-3.5 3.5M16 10H8",
  moon: "M16.5 11.75A6.9 6.9 0 0 1 8.25 3.5a6.9 6.9 0 1 0 8.25 8.25z",
  next: "m8 4.5 5.5 5.5L8 15.5",
  overview: "M4.5 16v-5M10 16V4M15.5 16V8",
  plus: "M10 4.5v11M4.5 10h11",
  queued: `${RING}M7 10v.01M10 10v.01M13 10v.01`,
  retry: "M3.75 10a6.25 6.25 0 1 0 2-4.6L3.75 7.25m0-3.75v3.75H7.5",
  search: "M9 3.75a5.25 5.25 0 1 0 0 10.5 5.25 5.25 0 0 0 0-10.5zM13 13l3.5 3.5",
  send: "M10 15.5v-11M5.5 9 10 4.5 14.5 9",
  spinner: "M10 2.75A7.25 7.25 0 1 1 2.75 10",
  sun: "M10 6.75a3.25 3.25 0 1 0 0 6.5 3.25 3.25 0 0 0 0-6.5zM10 2.25v1.5M10 16.25v1.5M2.25 10h1.5M16.25 10h1.5M4.5 4.5l1 1M14.5 14.5l1 1M4.5 15.5l1-1M14.5 5.5l1-1",
  upload: "M10 13V4M6.25 7.5 10 3.75l3.75 3.75M4 16.25h12",
  warning: "M10 3.25 17.5 16.25h-15zM10 8.25v3.25M10 13.9v.01",
};

export const icon = (name) =>
  h("svg.icon", { class: `icon-${name}`, viewBox: "0 0 20 20", "aria-hidden": true }, h("path", { d: PATHS[name] }));
