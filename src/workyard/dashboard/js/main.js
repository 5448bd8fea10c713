// The page's frame: the top bar, the three columns, and the tabs that stand in for them on a narrow screen.
import { access } from "./api.js";
import { boardView, needingYou } from "./board.js";
import { chatView } from "./chat.js";
import { h, mount, redraw } from "./dom.js";
import { fleetView } from "./fleet.js";
import { count, words } from "./format.js";
import { icon } from "./icons.js";
import { connect, connection, goLive, outage, refreshAll } from "./live.js";
import { loginView, signOutButton } from "./login.js";
import { noticesView } from "./notices.js";
import { closePanel, followRoute, panelView } from "./panel.js";
import { recall, remember } from "./preferences.js";
import { route, viewHref, watchRoute } from "./route.js";
import { openStart, startView } from "./start.js";
import { button, iconButton } from "./widgets.js";

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
const applyTheme = (theme) => (document.documentElement.dataset.theme = theme ?? "");

function themeButton() {
  const other = (recall("theme") || systemTheme()) === "dark" ? "light" : "dark";
  // Choosing what the system has goes back to following the system.
  const choose = () => applyTheme(remember("theme", other === systemTheme() ? "" : other));
  return iconButton(other === "dark" ? "moon" : "sun", `Use the ${other} theme`, choose);
}

function topBar(state) {
  return h(
    "header.top",
    button("Skip to the jobs", () => document.querySelector("#board").focus(), { class: "skip" }),
    h("h1", h("a", { href: "#/" }, h("img", { src: "static/logo.svg", alt: "", width: 26, height: 26 }), "Workyard")),
    h("span.connection", { "data-tone": { live: "good", offline: "bad" }[state] ?? "neutral" }, words(state)),
    h("span.spacer"),
    themeButton(),
    signOutButton(),
    button([icon("plus"), "New job"], openStart, { class: "primary" }),
  );
}

function offlineBar() {
  const reason = outage()?.message ?? "The server cannot be reached.";
  const again = button("Try now", () => [refreshAll(), connect()], { class: "quiet" });
  return h(
    "div.offline",
    { role: "alert" },
    icon("warning"),
    h("p", h("strong", reason), " What you see may be out of date. Reconnecting…"),
    again,
  );
}

function tabBar() {
  const tab = (view) =>
    h(
      "a",
      { href: viewHref(view), class: `to-${view}`, "aria-current": !route.job && route.view === view && "page" },
      icon(view),
      words(view),
      view === "jobs" && needingYou() > 0 && h("span.count", count(needingYou()), h("span.unseen", " need you")),
    );
  return h("nav.tab-bar", { "aria-label": "Views" }, ["jobs", "chat", "fleet"].map(tab));
}

function page() {
  if (access.locked) return loginView();
  const state = outage() ? "offline" : connection.state;
  return h(
    "div.shell",
    { "data-view": route.view, class: route.job && "with-job" },
    topBar(state),
    state === "offline" && offlineBar(),
    h("main.columns", chatView(), boardView(), !route.job && fleetView(), panelView()),
    tabBar(),
    startView(),
    noticesView(),
  );
}

applyTheme(recall("theme"));
mount(document.querySelector("#app"), page);
watchRoute(() => {
  followRoute();
  redraw();
});
addEventListener("keydown", ({ key, target, isComposing }) => {
  if (key === "Escape" && route.job && !isComposing && !target.closest("dialog, input, textarea, select")) closePanel();
});
setInterval(() => redraw(), 1000); // ages and countdowns
goLive();
