// Elements are only ever built here, and text only ever becomes a text node, so nobody's name is read as markup.

// h("button.primary", { onclick }, "Save"). Children that are null or false are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(properties)) {
    if (key === "role" || key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("use")).setAttribute("href", `#${name}`);
  return svg;
}

export const face = (picture, alt = "") =>
  picture
    ? h("img.face", { loading: "lazy", src: picture, alt, width: 112, height: 112 })
    : h("span.face", icon("person"));

export const field = (label, control) => h("label.field", label, control);

export const heading = (title, ...tools) => h("div.heading", h("h1", { tabIndex: -1 }, title), ...tools);

export const empty = (symbol, title, ...more) => h("div.empty", icon(symbol), h("strong", title), ...more);

// A screen reader speaks a live region again whenever it is written, even with the same words.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const drawnFrom = new WeakMap();

// Make a container show these items. An unchanged one keeps its element, and so its focus and its loaded pictures.
export function show(container, items, draw) {
  const old = [...container.children];
  const focused = old.findIndex((child) => child.contains(document.activeElement));
  const kept = new Map(old.map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map((item) => {
    const state = JSON.stringify(item);
    const element = kept.get(state) ?? draw(item);
    kept.delete(state);
    drawnFrom.set(element, state);
    return element;
  });
  const staying = new Set(wanted);
  old.filter((child) => !staying.has(child)).forEach((child) => child.remove());
  wanted.forEach((element, index) => {
    if (container.children[index] !== element) container.insertBefore(element, container.children[index] ?? null);
  });
  if (focused >= 0 && !container.contains(document.activeElement)) {
    const next = wanted[Math.min(focused, wanted.length - 1)];
    (next?.querySelector("button, a") ?? document.querySelector("h1"))?.focus({ preventScroll: true });
  }
}

// The same for one item, or for none.
export const showOne = (container, item, draw) => show(container, item ? [item] : [], draw);
