// Trades a token for the login cookie. The page keeps no copy of the token.
import { access, post } from "./api.js";
import { focusSoon, h, redraw } from "./dom.js";
import { connect, refreshAll } from "./live.js";
import { complain } from "./notices.js";
import { recall, remember } from "./preferences.js";
import { formError, iconButton } from "./widgets.js";

let error = null;
let shown = false;

async function signIn(event) {
  event.preventDefault();
  error = null;
  try {
    await post("login", { token: event.target.elements.token.value.trim() });
    access.locked = shown = false;
    access.logins += 1;
    remember("signed-in", "yes");
    refreshAll();
    connect();
  } catch (problem) {
    error = problem.status === 401 ? "That token was not accepted." : problem.message;
  }
  redraw();
}

async function signOut() {
  try {
    await post("logout");
    remember("signed-in", "");
    location.reload(); // so that nothing read with the token stays in memory
  } catch (problem) {
    complain(`Could not sign out. ${problem.message}`);
  }
}

export const signOutButton = () => recall("signed-in") === "yes" && iconButton("logout", "Sign out", signOut);

export function loginView() {
  if (!shown) focusSoon("#token");
  shown = true;
  return h(
    "main.login",
    h(
      "form.card",
      { onsubmit: signIn },
      h("img", { src: "static/logo.svg", alt: "", width: 44, height: 44 }),
      h("h1", "Sign in to Workyard"),
      h(
        "p",
        "Use a token from ",
        h("code", "workyard token create"),
        ", or one in ",
        h("code", "WORKYARD_API_TOKENS"),
        ".",
      ),
      h(
        "div.field",
        h("label", { for: "token" }, "Token"),
        h("input.input", { id: "token", type: "password", required: true, autocomplete: "current-password" }),
      ),
      formError(error),
      h("button.button.primary", { type: "submit" }, "Sign in"),
    ),
  );
}
