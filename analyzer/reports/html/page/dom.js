// Text only ever enters the page as text nodes, so no name from a trace can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export function button(className, label, onClick) {
  const made = element("button", className, label);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

export function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(name);

// The last is for whatever has no colour of its own.
export const PALETTE = [
  "#3f82d9",
  "#f0933a",
  "#3fae7a",
  "#b072d6",
  "#e3c23b",
  "#39b3c4",
  "#e273a0",
  "#a5805c",
  "#929bab",
];
