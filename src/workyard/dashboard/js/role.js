// What the token may do. The server decides; this only keeps the page from offering what would be refused.
import { get } from "./api.js";
import { Source, catchUpAll } from "./live.js";

export const me = { name: null, role: null, label: null, rights: [] };

new Source(async () => {
  Object.assign(me, await get("me"));
  catchUpAll();
});

/** Whether to offer a control, as in `may("operate") && button(...)`. */
export const may = (right) => me.rights.includes(right);

/** A token with a label sees nothing that is about the whole fleet. */
export const seesFleet = () => may("watch");
