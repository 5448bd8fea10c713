// A change to the fleet that needs no form: one at a time, with its refusal in a toast.
import { post } from "./api.js";
import { redraw } from "./dom.js";
import { refreshAll } from "./live.js";
import { complain, toast } from "./notices.js";

let busy = false;

/** Gives the reply, or nothing if it was refused. `done` is said otherwise. */
export async function operate(done, path, body, method) {
  if (busy) return;
  busy = true;
  try {
    const reply = await post(path, body, {}, method);
    toast(done);
    return reply;
  } catch (error) {
    complain(error.message);
  } finally {
    busy = false;
    refreshAll();
    redraw();
  }
}

export const pathOf = (...parts) => parts.map(encodeURIComponent).join("/");
