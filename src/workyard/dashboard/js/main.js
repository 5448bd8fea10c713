// The page's frame: the top bar, the screen that the address names, and the links between screens.
import { access } from "./api.js";
import { boardView, followFilters, needingYou } from "./board.js";
import { bulkView } from "./bulk.js";
import { chatView } from "./chat.js";
import { h, mount, redraw } from "./dom.js";
import { fleetView } from "./fleet.js";
import { count, words } from "./format.js";
import { icon } from "./icons.js";
import { catchUpAll, connect, connection, goLive, outage, refreshAll } from "./live.js";
import { loginView, signOutButton } from "./login.js";
import { noticesView } from "./notices.js";
import { closePanel, followRoute, panelView } from "./panel.js";
import { recall, remember } from "./preferences.js";
import { may, me, seesFleet } from "./role.js";
import { route, viewHref, watchRoute } from "./route.js";
import { SCREENS } from "./screens.js";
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
    button("Skip to the content", () => document.querySelector("#board").focus(), { class: "skip" }),
    h("h1", h("a", { href: "#/" }, h("img", { src: "static/logo.svg", alt: "", width: 26, height: 26 }), "Workyard")),
    screenLinks(),
    h("span.connection", { "data-tone": { live: "good", offline: "bad" }[state] ?? "neutral" }, words(state)),
    h("span.spacer"),
    me.name && h("small.who", `${me.name}, ${me.role}`),
    themeButton(),
    signOutButton(),
    may("start") && button([icon("plus"), "New job"], openStart, { class: "primary" }),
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

const offered = () => SCREENS.filter((screen) => !screen.ofFleet || seesFleet());
const shown = () => offered().find((screen) => screen.name === route.view) ?? SCREENS[0];

function screenLink({ name, label, icon: picture }, current) {
  return h(
    "a",
    { href: viewHref(name), class: `to-${name}`, "aria-current": current && "page" },
    icon(picture),
    label,
    name === "jobs" && needingYou() > 0 && h("span.count", count(needingYou()), h("span.unseen", " need you")),
  );
}

/** On a wide page, where Jobs has the chat and the fleet beside it. */
function screenLinks() {
  const wide = offered().filter((screen) => screen.view || screen.name === "jobs");
  const current = shown().view ? route.view : "jobs";
  const links = wide.map((screen) => screenLink(screen, screen.name === current));
  return h("nav.screen-links", { "aria-label": "Views" }, links);
}

function tabBar() {
  const links = offered().map((screen) => screenLink(screen, !route.job && route.view === screen.name));
  return h("nav.tab-bar", { "aria-label": "Views" }, links);
}

function columns() {
  const { name, label, view } = shown();
  if (!view) return h("main.columns", chatView(), boardView(), !route.job && seesFleet() && fleetView(), panelView());
  const screen = h("section.screen", { key: name, id: "board", "aria-label": label, tabindex: -1 }, view());
  return h("main.columns.filled", screen, panelView());
}

function page() {
  if (access.locked) return loginView();
  const state = outage() ? "offline" : connection.state;
  return h(
    "div.shell",
    { "data-view": shown().name, class: route.job ? "with-job" : me.label && "no-fleet" },
    topBar(state),
    state === "offline" && offlineBar(),
    columns(),
    tabBar(),
    startView(),
    bulkView(),
    noticesView(),
  );
}

applyTheme(recall("theme"));
mount(document.querySelector("#app"), page);
watchRoute(
  SCREENS.map((screen) => screen.name),
  () => {
    followRoute();
    followFilters();
    catchUpAll();
    redraw();
  },
);
addEventListener("keydown", ({ key, target, isComposing }) => {
  if (key === "Escape" && route.job && !isComposing && !target.closest("dialog, input, textarea, select")) closePanel();
});
setInterval(() => redraw(), 1000); // ages and countdowns
goLive();
