// A control that acts on something takes no click just after it has appeared or moved: that click was aimed at what
// was there before. The keyboard needs no such pause, since its focus stays with the control.
const SETTLES_IN = 800;
const known = new WeakMap();

const controls = () => document.querySelectorAll("[data-acts]");

function placeOf(control) {
  const { x, y } = control.getBoundingClientRect();
  return { x, y };
}

/** Call after anything but the reader may have moved the controls. */
export function noticeMoves() {
  for (const control of controls()) {
    const [before, now] = [known.get(control), placeOf(control)];
    if (before && Math.hypot(now.x - before.x, now.y - before.y) < 6) continue;
    clearTimeout(before?.timer);
    control.toggleAttribute("data-settling", true);
    known.set(control, { ...now, timer: setTimeout(() => control.removeAttribute("data-settling"), SETTLES_IN) });
  }
}

function followScrolling() {
  for (const control of controls()) Object.assign(known.get(control) ?? {}, placeOf(control));
}

addEventListener("scroll", followScrolling, { capture: true, passive: true });
for (const type of ["load", "toggle"]) document.addEventListener(type, noticeMoves, true);
