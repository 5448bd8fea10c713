// One event stream keeps the page current. An event is only a wake-up: what is shown is always read from the API,
// so nothing is lost while the stream is down, and a flood of events costs a few requests a second.
import { access } from "./api.js";
import { redraw } from "./dom.js";

const SHORTEST_GAP = 200;
const LONGEST_GAP = 2000;
const POLL = 5000; // a worker that dies sends no event
const HIDDEN_POLL = 30_000;
const CHATTER = new Set(["log", "tool.log", "model.called", "agent.todos", "planner.plan", "planner.progress"]);

const sources = new Set();
const listeners = [];
let stream,
  reconnect,
  polled = 0;

/** `state` is "connecting", "live" or "offline". `epoch` rises whenever events may have been missed. */
export const connection = { state: "connecting", epoch: 0 };

/** Whether an event may have changed a job's status, phase or slots. */
export const movesJob = (event) => !CHATTER.has(event.type);

/** Something read from the API. Loads never overlap, and come further apart while they keep being asked for. */
export class Source {
  loaded = false;
  error = null;
  #gap = SHORTEST_GAP;
  #stale = false;
  #urgent = false;
  #busy = false;
  #endRest = null;

  /** `wakesOn(event)` says whether to load again. Nothing is loaded unless `wanted()`, as for a screen not shown. */
  constructor(load, wakesOn = () => false, wanted = () => true) {
    this.load = load;
    this.wakesOn = wakesOn;
    this.wanted = wanted;
    sources.add(this);
  }

  refresh() {
    this.#stale = true;
    if (!this.#busy) this.#run();
  }

  /** For a person's own action, which should not wait its turn. */
  refreshNow() {
    this.#urgent = true;
    this.#endRest?.();
    this.refresh();
  }

  /** Load what was put off while it was not wanted. */
  catchUp() {
    if (this.#stale) this.refresh();
  }

  close() {
    sources.delete(this);
  }

  async #run() {
    this.#busy = true;
    while (this.#stale && sources.has(this) && this.wanted() && !access.locked) {
      this.#stale = this.#urgent = false;
      try {
        await this.load();
        [this.loaded, this.error] = [true, null];
      } catch (error) {
        this.error = error;
      }
      redraw();
      if (this.#urgent) continue;
      await new Promise((resolve) => setTimeout((this.#endRest = resolve), this.#gap));
      this.#gap = this.#stale && !this.#urgent ? Math.min(this.#gap * 1.5, LONGEST_GAP) : SHORTEST_GAP;
    }
    this.#busy = false;
  }
}

export const onEvent = (listener) => listeners.push(listener);

export function refreshAll() {
  for (const source of sources) source.refreshNow();
}

export function catchUpAll() {
  for (const source of sources) source.catchUp();
}

/** Why nothing can be read, if so. The stream may stay open all the while, as when Redis is down. */
export const outage = () =>
  [...sources].find((source) => source.wanted() && [0, 503].includes(source.error?.status))?.error;

function become(state) {
  connection.state = state;
  redraw();
}

export function disconnect() {
  clearTimeout(reconnect);
  stream?.close();
}

export function connect(pause = 500) {
  disconnect();
  // Browsers allow six connections to a host, so a hidden tab gives up its stream.
  if (document.hidden || access.locked) return;
  stream = new EventSource("v1/events");
  stream.onopen = () => {
    pause = 500;
    connection.epoch += 1;
    become("live");
    refreshAll();
  };
  stream.onmessage = (message) => {
    const event = JSON.parse(message.data);
    for (const listener of listeners) listener(event);
    for (const source of sources) if (source.wakesOn(event)) source.refresh();
  };
  // The browser's own retries stop for good at an error status, such as a proxy's 502.
  stream.onerror = () => {
    disconnect();
    reconnect = setTimeout(() => connect(Math.min(pause * 1.5, 4000)), pause);
    // A stream that ends is opened again at once, and only a second failure is an outage.
    become(connection.state === "live" || pause === 500 ? "connecting" : "offline");
  };
}

export function goLive() {
  document.addEventListener("visibilitychange", () => connect());
  addEventListener("online", () => connect());
  setInterval(() => {
    if (document.hidden && Date.now() - polled < HIDDEN_POLL) return;
    polled = Date.now();
    for (const source of sources) source.refresh();
  }, POLL);
  refreshAll();
  connect();
}
