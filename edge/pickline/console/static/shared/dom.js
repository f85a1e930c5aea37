// Builds elements. Text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);

/** An element with these properties and children. Keys with a hyphen, and `role`, are set as attributes. */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key === "role" || key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children);
  return element;
}

export const button = (text, onclick, properties = {}) =>
  make("button", { type: "button", onclick, ...properties }, text);

export const dim = (text) => make("span", { className: "dim" }, text);

export const row = (...cells) => make("div", { className: "row" }, ...cells);

/** `tone` is "good", "bad", "warn" or "". */
export const pill = (text, tone = "") => make("span", { className: `pill ${tone}` }, text);

/** A row of a table. `tag` is "th" or "td". */
export const cells = (tag, values) => make("tr", {}, ...values.map((value) => make(tag, {}, value)));

/** Fills `place` with a card for each title and its value. */
export function showFigures(place, figures) {
  const card = ([title, value]) => make("div", { className: "card" }, make("h2", {}, title), make("b", {}, value));
  place.replaceChildren(...Object.entries(figures).map(card));
}
