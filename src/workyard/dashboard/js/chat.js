// The conversation with the GeneralManager.
import { Attempt, Problem, artifactUrl, get, randomId } from "./api.js";
import { kindNamed } from "./catalog.js";
import { focusSoon, h, redraw } from "./dom.js";
import { shortId, statusOf, titleOf } from "./format.js";
import { icon } from "./icons.js";
import { Source } from "./live.js";
import { mention } from "./mentions.js";
import { toast } from "./notices.js";
import { recall, remember } from "./preferences.js";
import { isPicture } from "./result.js";
import { may } from "./role.js";
import { jobHref } from "./route.js";
import { button, empty, formError, iconButton, placeholder, statusMark } from "./widgets.js";

const LIVE_MESSAGES = 20;
const NO_REPLY = "No reply came, so it may or may not have been carried out. Sending it again does it only once.";
const SUGGESTIONS = [
  { text: "Draw Browser -> API -> Postgres", kind: "diagram" },
  { text: "List my jobs" },
  { text: "What is the status of my last job?" },
];

const newConversation = () => remember("conversation", `dashboard-${randomId()}`);
let conversation = recall("conversation") ?? newConversation();
let messages = [];
let draft = "";
let sending = false;
let error = null;
let edits = 0;
// The message whose reply was lost. It may have been carried out.
let unanswered = null;
const attempt = new Attempt();

export const readConversation = async (name) => (await get(`chat/${encodeURIComponent(name)}`)).items;

const history = new Source(async () => {
  const before = edits;
  const stored = await readConversation(conversation);
  if (before !== edits || sending) return;
  messages = stored;
  if (!unanswered || !stored.some((turn) => turn.idempotency_key === attempt.key)) return;
  if (draft.startsWith(unanswered)) draft = draft.slice(unanswered.length).trimStart();
  [unanswered, error] = [null, null];
  attempt.forget();
  toast("Your message did arrive, and was carried out.");
});

/** A number or an "it" is about the replies that are stored, so this tab must have shown them. */
async function unseenTurns(shown) {
  const stored = await readConversation(conversation).catch(() => shown);
  const jobsOf = (turns) =>
    turns
      .flatMap(({ job_ids }) => job_ids ?? [])
      .slice(-20)
      .join();
  const repeated = attempt.key && stored.some((turn) => turn.idempotency_key === attempt.key);
  return stored.length > 0 && !repeated && jobsOf(stored) !== jobsOf(shown) && stored;
}

async function send(text) {
  if (sending || !text.trim()) return;
  let before = messages;
  [messages, sending, error, unanswered] = [[...before, { role: "user", text }], true, null, null];
  if (text === draft) draft = "";
  redraw(() => document.querySelector(".messages").scrollTo(0, 1e9));
  try {
    const unseen = await unseenTurns(before);
    before = unseen || before;
    if (unseen) throw new Problem(400, "The conversation has gone on elsewhere. Read it, and send this again.");
    const reply = await attempt.post("chat", { conversation, text });
    messages = [...messages, { ...reply, role: "assistant" }];
  } catch (problem) {
    [messages, draft] = [before, [text, draft].filter(Boolean).join("\n")];
    const refused = problem.status >= 400 && problem.status < 500 && problem.status !== 409;
    unanswered = refused ? null : text;
    error = refused ? `Not sent. ${problem.message}` : `${NO_REPLY} ${problem.message}`;
  }
  sending = false;
  edits += 1;
  if (unanswered) history.refreshNow();
  redraw();
}

function startOver() {
  if (sending) return;
  [conversation, messages, error, unanswered] = [newConversation(), [], null, null];
  edits += 1;
  focusSoon("#message");
}

function jobCard(id, live, withPicture) {
  const { job, result, gone } = live ? mention(id, { wantsResult: withPicture }) : {};
  const picture = withPicture && result?.artifacts?.find(isPicture);
  return h(
    "a.job-card",
    { key: id, href: jobHref(id) },
    job && statusMark(job),
    h(
      "span.row-text",
      job && h("span.row-title.clip", titleOf(job)),
      h(
        "span.facts",
        h("span", h("code", shortId(id)), " "),
        h("span", job ? statusOf(job).label : gone ? "No longer kept" : "Open"),
      ),
    ),
    picture &&
      h("img", { src: artifactUrl(id, picture.name), alt: `Preview of ${picture.name}`, onload: () => redraw() }),
  );
}

export function bubble({ role, text, speaker }, ...rest) {
  const mine = role === "user";
  const name = h("span", { class: speaker ? "speaker" : "unseen" }, speaker ?? (mine ? "You:" : "Workyard:"));
  return h("div.message", { class: mine && "mine" }, name, h("p.bubble", { dir: "auto" }, text), rest);
}

function transcript() {
  if (!messages.length && !history.loaded) return placeholder(history, "the conversation");
  if (!messages.length && !may("start")) return empty("chat", "Chat is off", h("p", "This token may not start jobs."));
  if (!messages.length) {
    const offered = SUGGESTIONS.filter(({ kind }) => !kind || kindNamed(kind));
    const hint = h("p", "Start, check or cancel jobs in English, Korean or Japanese.");
    return empty(
      "chat",
      "Ask for something",
      hint,
      h(
        "div.suggestions",
        offered.map(({ text }) => button(text, () => send(text))),
      ),
    );
  }
  return messages.map((message, index) => {
    const ids = message.role === "user" ? [] : (message.job_ids ?? []);
    const pictured = (id) =>
      messages.findLastIndex(({ job_ids }) => job_ids?.length === 1 && job_ids[0] === id) === index;
    return bubble(
      message,
      ids.map((id) => jobCard(id, index >= messages.length - LIVE_MESSAGES, pictured(id))),
    );
  });
}

function onkeydown(event) {
  // Enter also confirms a word in a Korean or Japanese input method, which Safari reports only as key 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  send(draft);
}

export function chatView() {
  const box = {
    id: "message",
    rows: 1,
    value: draft,
    placeholder: "Ask Workyard",
    "aria-label": "Message",
    enterkeyhint: "send",
  };
  return h(
    "section.chat",
    { "aria-label": "Chat", tabindex: -1 },
    h("header.heading", h("h2", "Chat"), messages.length > 0 && iconButton("plus", "New conversation", startOver)),
    h(
      "div.messages",
      { role: "log", "aria-label": "Messages", "data-follow": true, tabindex: 0 },
      transcript(),
      sending && h("div.typing", { "aria-hidden": true }, h("i"), h("i"), h("i")),
    ),
    formError(error),
    may("start") &&
      h(
        "div.composer",
        h("textarea", { ...box, onkeydown, oninput: ({ target }) => (draft = target.value) }),
        button(icon("send"), () => send(draft), {
          class: "primary square",
          "aria-label": "Send",
          "aria-disabled": sending || !draft.trim(),
        }),
      ),
  );
}
