// Brief messages: toasts that everyone sees, and announcements for screen readers alone.
import { h, redraw } from "./dom.js";

let notices = [];
let serial = 0;

function add(notice, lifetime) {
  const key = ++serial;
  notices = [...notices.slice(-3), { ...notice, key }];
  setTimeout(() => {
    notices = notices.filter((other) => other.key !== key);
    redraw();
  }, lifetime);
  redraw();
}

export const toast = (text) => add({ text, class: "toast" }, 3000);
export const complain = (text) => add({ text, class: "toast toast-bad" }, 8000);
export const announce = (text) => add({ text, class: "unseen" }, 3000);

export const noticesView = () =>
  h(
    "div.notices",
    { "aria-live": "polite" },
    notices.map(({ text, ...props }) => h("p", props, text)),
  );
