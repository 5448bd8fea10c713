// The page's screens, in the order of their links. `#/NAME` shows one, and `icon` is a name in icons.js.
// One with a `view` fills the page. The others are the home page's columns, which a narrow screen shows one at a time.
export const SCREENS = [
  { name: "jobs", label: "Jobs", icon: "jobs" },
  { name: "chat", label: "Chat", icon: "chat" },
  { name: "fleet", label: "Fleet", icon: "fleet" },
];
