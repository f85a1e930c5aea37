// The History view's stacked bars, drawn to the width that they have.
import { colour } from "./colours.js";
import { count, pieces } from "./format.js";

const HEIGHT = 230;
const LEFT = 62;
const TOP = 10;
const BOTTOM = 190;
const LABEL_WIDTH = 52;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** A bar for each period, with a part for each material. */
export function drawBars(place, periods) {
  const width = Math.max(place.clientWidth, 240);
  const step = roundStep(Math.max(1, ...periods.map((period) => period.pieces)));
  const top = step * Math.ceil(Math.max(1, ...periods.map((period) => period.pieces)) / step);
  const yOf = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const pitch = (width - LEFT - LABEL_WIDTH / 4) / Math.max(periods.length, 1);
  const chart = svg("svg", { width, height: HEIGHT, role: "img", "aria-label": "Pieces in each period" });
  for (let value = 0; value <= top; value += step) {
    chart.append(svg("line", { x1: LEFT, x2: width, y1: yOf(value), y2: yOf(value) }));
    chart.append(svg("text", { class: "scale", x: LEFT - 6, y: yOf(value) + 4, "text-anchor": "end" }, count(value)));
  }
  periods.forEach((period, index) => chart.append(bar(period, LEFT + index * pitch, pitch, yOf)));
  chart.append(...labels(periods, pitch, width));
  place.replaceChildren(chart);
}

/** 1, 2 or 5 times a power of ten, so that the scale has five steps at most. */
function roundStep(largest) {
  const power = 10 ** Math.max(Math.floor(Math.log10(largest / 5)), 0);
  return [1, 2, 5, 10].map((each) => each * power).find((step) => 5 * step >= largest);
}

function bar(period, x, pitch, yOf) {
  const title = `${period.label}${period.partial ? " (part)" : ""}: ${pieces(period.pieces)}`;
  const group = svg("g", { class: period.partial ? "partial" : "" }, svg("title", {}, title));
  let below = 0;
  for (const name of Object.keys(period.by_material).sort()) {
    const above = below + period.by_material[name];
    const place = { x: x + 0.1 * pitch, width: 0.8 * pitch, y: yOf(above), height: yOf(below) - yOf(above) };
    group.append(svg("rect", { ...place, fill: colour(name) }));
    below = above;
  }
  return group;
}

/** As many as fit whole, counted back from the latest. A label is "YYYY-MM-DD", and then any hour or shift. */
function labels(periods, pitch, width) {
  const longest = Math.max(0, ...periods.map((period) => period.label.slice(11).length));
  const every = Math.ceil(Math.max(LABEL_WIDTH, 7.5 * longest) / pitch);
  const texts = [];
  let shownDay = null;
  periods.forEach((period, index) => {
    if ((periods.length - 1 - index) % every) return;
    const day = period.label.slice(5, 10);
    const lines = [period.label.slice(11), day === shownDay ? "" : day].filter(Boolean);
    shownDay = day;
    const x = Math.min(LEFT + (index + 0.5) * pitch, width - LABEL_WIDTH / 2.5);
    lines.forEach((line, number) => {
      texts.push(svg("text", { class: "label", x, y: BOTTOM + 16 + 15 * number, "text-anchor": "middle" }, line));
    });
  });
  return texts;
}
