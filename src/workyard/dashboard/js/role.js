// What the token may do. The server decides; this only keeps the page from offering what would be refused.
const ROLES = {
  start: ["producer", "admin"],
  chat: ["producer", "admin"],
  cancel: ["producer", "admin"],
  retry: ["producer", "admin"],
  signal: ["producer", "admin"],
  answer: ["approver", "admin"],
  bulk: ["admin"],
  operate: ["admin"], // limits, pauses, schedules, slots and capacities
};

export const me = { name: null, role: "admin", label: null };

/** Whether to offer a control, as in `may("operate") && button(...)`. */
export const may = (action) => ROLES[action].includes(me.role);
