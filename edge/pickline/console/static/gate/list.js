// The table of decisions and refused readings.
import { $, button, dim, make, pill } from "../shared/dom.js";
import { decisionPill, fee, inertShare, percent, time } from "./words.js";

const COLUMNS = [
  ["Ticket", "name"],
  ["Truck", "name"],
  ["Time", "name"],
  ["Decision", "name"],
  ["Net", "number"],
  ["Volume", "number"],
  ["Inert by weight", "wide-only"],
  ["In the photo", "wide-only"],
  ["Destination or reason", ""],
  ["Fee", "number"],
];
let shown = "";

/** `onOpen` gets the id of a ticket that is tapped. With `isCut`, there are older decisions than these. */
export function showList({ decisions, refused }, { searching, isCut, onOpen }) {
  // Rows that are replaced lose the focus, and a tap that is under way.
  const latest = JSON.stringify([decisions, refused, searching]);
  if (latest === shown) return;
  shown = latest;
  const rows = inOrder(decisions, refused, isCut).map((each) =>
    each.error ? refusalRow(each) : decisionRow(each, onOpen),
  );
  const none = searching ? "No ticket or truck has that in it." : "No load has been judged yet.";
  const headings = tableRow("th", COLUMNS.map(([title]) => title));
  $("decisions").replaceChildren(...(rows.length ? [headings, ...rows] : [make("tr", {}, make("td", {}, dim(none)))]));
}

/** The decisions keep their order. Each refusal goes before the first decision that is older than it. */
function inOrder(decisions, refused, isCut) {
  const waiting = [...refused];
  const rows = [];
  for (const load of decisions) {
    while (waiting.length && waiting[0].unix_ms >= load.unix_ms) rows.push(waiting.shift());
    rows.push(load);
  }
  return isCut ? rows : [...rows, ...waiting];
}

function decisionRow(load, onOpen) {
  const isVoid = load.decision === "void";
  const changed = load.revision && !isVoid ? dim(" changed") : "";
  const row = tableRow("td", [
    button(load.id, () => onOpen(load.id), { title: "Show, correct or void this ticket" }),
    load.truck ?? "",
    time(load.unix_ms),
    make("span", {}, decisionPill(load), changed),
    `${load.weight_t} t`,
    `${load.volume_m3} m³`,
    inertShare(load),
    percent(load.photo_inert_share),
    load.reason ?? load.destination ?? "",
    fee(load),
  ]);
  row.classList.toggle("voided", isVoid);
  return row;
}

function refusalRow(refusal) {
  const row = tableRow("td", [refusal.id ?? "", refusal.truck ?? "", time(refusal.unix_ms), pill("refused", "warn")]);
  const how = ` Sent over ${refusal.source}${refusal.times > 1 ? `, ${refusal.times} times` : ""}.`;
  row.append(make("td", { colSpan: COLUMNS.length - row.cells.length }, refusal.error, dim(how)));
  return row;
}

function tableRow(tag, values) {
  return make("tr", {}, ...values.map((value, index) => make(tag, { className: COLUMNS[index][1] }, value)));
}
