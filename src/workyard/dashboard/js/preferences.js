// What this browser remembers. Where storage is blocked, it lasts as long as the page.
const fallback = new Map();

export function recall(name) {
  try {
    return fallback.get(name) ?? localStorage.getItem(`workyard.${name}`);
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`workyard.${name}`, value);
  } catch {
    fallback.set(name, value);
  }
  return value;
}
