// Views return descriptions made with `h`, and the page is patched to match. Elements that stay are never rebuilt,
// so they keep their focus, selection and scroll. A string can only ever become a text node or an attribute's value.
import { noticeMoves } from "./settling.js";

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

class Description {
  constructor(spec, props, children) {
    const [tag, ...classes] = spec.split(".");
    const { key, ...rest } = props;
    this.tag = tag;
    this.key = key;
    this.props = { ...rest, class: [...classes, props.class].filter(Boolean).join(" ") || null };
    this.children = children;
  }
}

/** `h("a.chip", {href}, ...children)`. A child may be a list, or null, false or "" for nothing. */
export function h(spec, ...rest) {
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  return new Description(spec, props, rest);
}

// A child without a key is known by its position, holes included, so one that comes and goes displaces no other.
function flatten(children, path = "", found = new Map()) {
  children.forEach((child, index) => {
    const place = `${path}.${index}`;
    if (Array.isArray(child)) flatten(child, place, found);
    else if (child instanceof Description) {
      const key = `${child.tag}${path}:${child.key}`;
      found.set(child.key === undefined || found.has(key) ? child.tag + place : key, child);
    } else if (child != null && child !== false && child !== "") {
      found.set(place, typeof child === "object" ? JSON.stringify(child) : String(child));
    }
  });
  return found;
}

function setProp(element, name, value, before) {
  if (name === "value") {
    if (element.value !== String(value ?? "").replace(/\r\n?/g, "\n")) element.value = value ?? "";
  } else if (name === "checked") element.checked = Boolean(value);
  else if (name.startsWith("on")) element[name] = value ?? null;
  else if (value === before) return;
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
}

function create(child, parent) {
  if (typeof child === "string") return document.createTextNode(child);
  const inSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return inSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function patch(element, { props, children }) {
  const before = drawn.get(element) ?? { props: {}, nodes: new Map() };
  if (before.props === props) return; // the very description that was drawn last
  const wanted = flatten(children);
  const nodes = new Map();
  for (const [key, node] of before.nodes) if (!wanted.has(key)) node.remove();
  let next = element.firstChild;
  for (const [key, child] of wanted) {
    const node = before.nodes.get(key) ?? create(child, element);
    if (typeof child !== "string") patch(node, child);
    else if (node.data !== child) node.data = child;
    // Moving the focused element would blur it, so its siblings move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else element.insertBefore(node, next);
    nodes.set(key, node);
  }
  for (const name in { ...before.props, ...props }) setProp(element, name, props[name], before.props[name]);
  drawn.set(element, { props, nodes });
}

let root, view, frame;
const afterwards = [];

function draw() {
  frame = null;
  const focused = document.activeElement;
  const regions = [...root.querySelectorAll('[tabindex="-1"]')].filter((region) => region.contains(focused));
  // `data-follow` keeps a box at its end, unless the reader has scrolled away from there.
  const followers = () => [...root.querySelectorAll("[data-follow]")];
  const reading = followers().filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight > 40);
  patch(root, h("div", view()));
  for (const box of followers()) if (!reading.includes(box)) box.scrollTop = box.scrollHeight;
  if (!focused?.isConnected) regions.findLast((region) => region.isConnected)?.focus({ preventScroll: true });
  for (const then of afterwards.splice(0)) then();
  noticeMoves();
}

/** Draw once in the next frame, however often this is called, and call `then` after that. */
export function redraw(then) {
  if (then) afterwards.push(then);
  frame ??= requestAnimationFrame(draw);
}

export function focusSoon(selector) {
  redraw(() => root.querySelector(selector)?.focus());
}

export function mount(element, describe) {
  [root, view] = [element, describe];
  // Handlers only change state, and this shows the change.
  for (const type of ["click", "input", "submit"]) root.addEventListener(type, () => redraw(), true);
  redraw();
}
