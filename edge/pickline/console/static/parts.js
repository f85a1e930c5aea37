// What every view is made of. Text only ever enters the page as text nodes.
export const $ = (id) => document.getElementById(id);
export const number = (value) => Math.round(value).toLocaleString();
export const sum = (amounts) => Object.values(amounts).reduce((all, each) => all + each, 0);
export const words = (name) => name.replace("not_wanted", "not wanted");

export function make(tag, properties = {}, ...children) {
  const { style, ...rest } = properties, element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

const PALETTE = ["#a78bfa", "#f5d547", "#f472b6", "#4ade80", "#22d3ee", "#fb7185"];
const colours = new Map(Object.entries({
  brick: "#ff8a5b", concrete: "#7db8ff", tile: "#5eead4", unknown: "#b4bcc8",
  wood: "#d9a066", metal: "#94a3ff", plastic: "#f0abfc", cardboard: "#e3d58a",
  picked: "#34c77b", missed: "#f0524d", skipped: "#f5b841", unconfirmed: "#a78bfa", not_wanted: "#5b6878",
}));
export function colour(name) {
  if (!colours.has(name)) colours.set(name, PALETTE[colours.size % PALETTE.length]);
  return colours.get(name);
}

export const named = (name) => make("span", {}, make("i", { className: "dot", style: { background: colour(name) } }), words(name));
export const row = (...cells) => make("div", { className: "row" }, ...cells);
export const cells = (tag, values) => make("tr", {}, ...values.map((value) => make(tag, {}, value)));
export const dim = (text) => make("span", { className: "dim" }, text);

export function showFigures(place, figures) {
  place.replaceChildren(...Object.entries(figures).map(([title, value]) =>
    make("div", { className: "card" }, make("h2", {}, title), make("b", {}, value))));
}

export function showShares(place, amounts, unit = "", none = "None yet.") {
  const whole = sum(amounts), ranked = Object.entries(amounts).sort((a, b) => b[1] - a[1]);
  place.replaceChildren(...ranked.flatMap(([name, amount]) => [
    row(named(name), dim(`${number(amount)}${unit} · ${(100 * amount / (whole || 1)).toFixed(1)}%`)),
    make("div", { className: "bar" }, make("i", { style: { width: `${100 * amount / whole}%`, background: colour(name) } })),
  ]), ranked.length ? "" : dim(none));
}

let noticeTimer;
export function notice(text) {
  Object.assign($("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { $("notice").hidden = true; }, 10000);
}

export async function api(path, method = "GET", body = undefined) {
  const answer = await fetch(`/api/${path}`, { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  const content = await answer.json().catch(() => null);
  if (answer.ok) return content;
  const message = typeof content?.detail === "string" ? content.detail : "The line refused that.";
  throw Object.assign(new Error(message), { status: answer.status });
}
