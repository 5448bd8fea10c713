// The HTTP API. Paths are relative, so that the page also works behind a proxy's prefix.
import { redraw } from "./dom.js";

const TIMEOUT = 30_000;
const UPLOAD_TIMEOUT = 300_000;

/** `locked` once the server has asked for a token. `logins` counts how often one was given. */
export const access = { locked: false, logins: 0 };

export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** JSON, keeping the digits of whole numbers too long for a double: a person approves what is shown. */
export function parse(text) {
  if (!JSON.rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

const digitsOf = (number) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/** JSON that a person has typed. A number that would be rounded is refused. */
export function parseTyped(text) {
  JSON.parse(text, (_, value, { source } = {}) => {
    if (typeof value === "number" && /[.e]/i.test(source ?? "") && digitsOf(source) !== digitsOf(String(value)))
      throw new SyntaxError(`${source} would be rounded, so put it in quotes`);
  });
  return parse(text);
}

async function request(path, options, timeout) {
  const { logins } = access;
  let response, text, body;
  try {
    response = await fetch(`v1/${path}`, { ...options, cache: "no-store", signal: AbortSignal.timeout(timeout) });
    text = await response.text();
  } catch {
    throw new Problem(0, "The server cannot be reached.");
  }
  // A refusal of a request from before the latest login is out of date.
  if (response.status === 401 && logins === access.logins) {
    access.locked = true;
    redraw();
  }
  try {
    body = text ? parse(text) : null;
  } catch {
    throw new Problem(response.status, `The server answered ${response.status}, and not in JSON.`);
  }
  if (!response.ok) throw new Problem(response.status, body?.detail ?? `The server answered ${response.status}.`);
  return body;
}

export function get(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const search = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return request(search ? `${path}?${search}` : path, { headers: { Accept: "application/json" } }, TIMEOUT);
}

export function post(path, body = {}, headers = {}, method = "POST") {
  const options = { method, headers: { "Content-Type": "application/json", ...headers } };
  return request(path, { ...options, body: JSON.stringify(body) }, UPLOAD_TIMEOUT);
}

/** Gives the same Idempotency-Key for the same request, so that sending it again after a lost reply is harmless. */
export class Attempt {
  key = null;
  text = null;

  /** Whether this very request was the last, and did not succeed. */
  repeats(path, body) {
    return this.text === JSON.stringify([path, body]);
  }

  async post(path, body, method) {
    if (!this.repeats(path, body)) [this.text, this.key] = [JSON.stringify([path, body]), randomId()];
    const reply = await post(path, body, { "Idempotency-Key": this.key }, method);
    this.forget();
    return reply;
  }

  forget() {
    this.text = this.key = null;
  }
}

export const jobPath = (id, ...rest) => ["jobs", ...[id, ...rest].map(encodeURIComponent)].join("/");

export const artifactUrl = (id, name) => `v1/${jobPath(id, "artifacts", name)}`;

// `crypto.randomUUID` is missing on plain HTTP.
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
