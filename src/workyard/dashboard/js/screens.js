// The page's screens, in the order of their links. `#/NAME` shows one, and `icon` is a name in icons.js.
// One with a `view` fills the page. The others are the home page's columns, which a narrow screen shows one at a time.
import { limitsView } from "./limits.js";
import { overviewView } from "./overview.js";
import { schedulesView } from "./schedules.js";
import { toolsView } from "./tools.js";

export const SCREENS = [
  { name: "jobs", label: "Jobs", icon: "jobs" },
  { name: "chat", label: "Chat", icon: "chat" },
  { name: "fleet", label: "Fleet", icon: "fleet", ofFleet: true },
  { name: "overview", label: "Overview", icon: "overview", view: overviewView, ofFleet: true },
  { name: "tools", label: "Tools", icon: "lock", view: toolsView, ofFleet: true },
  { name: "schedules", label: "Schedules", icon: "clock", view: schedulesView, ofFleet: true },
  { name: "limits", label: "Limits", icon: "limits", view: limitsView, ofFleet: true },
];
