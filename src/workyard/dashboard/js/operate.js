// A change to the fleet that needs no form, with its refusal in a toast.
import { Attempt } from "./api.js";
import { redraw } from "./dom.js";
import { refreshAll } from "./live.js";
import { complain, toast } from "./notices.js";

const underWay = new Set();
/** By change: one whose reply was lost, so that asking for it again is the same request. */
const attempts = new Map();

/** Gives the reply, or nothing if it was refused or is under way already. `done` is said otherwise. */
export async function operate(done, path, body, method) {
  const change = JSON.stringify([path, body]);
  if (underWay.has(change)) return;
  underWay.add(change);
  const attempt = attempts.get(change) ?? attempts.set(change, new Attempt()).get(change);
  try {
    const reply = await attempt.post(path, body, method);
    attempts.delete(change);
    toast(done);
    return reply;
  } catch (error) {
    complain(error.message);
  } finally {
    underWay.delete(change);
    refreshAll();
    redraw();
  }
}

export const pathOf = (...parts) => parts.map(encodeURIComponent).join("/");
