// What the fleet offers, and how it is being used.
import { get } from "./api.js";
import { Source, movesJob } from "./live.js";
import { seesFleet } from "./role.js";

export const catalog = { kinds: [], tools: [], groups: [], keys: [], keys_held: 0, workers: [], queues: [] };

export const kinds = new Source(async () => (catalog.kinds = (await get("kinds")).items));
export const inventory = new Source(async () => Object.assign(catalog, await get("tools")), movesJob);
export const fleet = new Source(async () => Object.assign(catalog, await get("workers")), movesJob, seesFleet);

export const kindNamed = (name) => catalog.kinds.find((kind) => kind.name === name);
export const toolNamed = (name) => catalog.tools.find((tool) => tool.name === name);

/** Queues in which work waits for a worker that does not exist. */
export const unservedQueues = () => catalog.queues.filter((queue) => !queue.workers && queue.depth > 0);
