// The gate's page: one load in large, a form for a reading by hand, and the decisions with their search.
import { addLoadFields, requireWhole, typedLoad } from "./gate/fields.js";
import { showList } from "./gate/list.js";
import { openTicket, setUpTicket } from "./gate/ticket.js";
import { decisionPill, fee, percent, summary, time } from "./gate/words.js";
import { showAlarms } from "./shared/alarms.js";
import { Poller, request } from "./shared/connection.js";
import { $, button, showFigures } from "./shared/dom.js";
import { save, showMessage } from "./shared/save.js";

const PAGE_ROWS = 50;
const MOST_ROWS = 10000;
const TYPING_MS = 250;
const ALARM_TITLES = { broker: "Broker", journal: "Journal" };

const form = $("reading");
let rowCount = PAGE_ROWS;
let typingTimer = null;
// The ticket in large. It is the latest, until the operator enters or changes another.
let featuredId = null;
let latestId = null;
// Whether the next poll must leave it there, as a load that came meanwhile came before the operator's own.
let isHeld = false;

const search = () => $("search").value.trim();
const poller = new Poller({
  path: () => `decisions?${new URLSearchParams({ count: rowCount, search: search(), ticket: featuredId ?? "" })}`,
  show,
  everyMs: 2000,
});

function show(state) {
  document.title = `${state.name} · pickline`;
  $("name").textContent = state.name;
  $("method").textContent = `Accepts above ${percent(state.inert_above)} inert, by ${state.method}`;
  for (const label of document.querySelectorAll(".height")) label.hidden = !state.has_register;
  showAlarms("gate", Object.entries(state.alarms).map(([source, text]) => [ALARM_TITLES[source], text]));
  showFeatured(state);
  const isCut = state.decisions.length === rowCount;
  $("listed").textContent = search() ? "Found" : "Latest decisions";
  $("more").hidden = !isCut || rowCount === MOST_ROWS;
  showList(state, { searching: Boolean(search()), isCut, onOpen: openTicket });
}

function showFeatured({ latest, ticket }) {
  const hasArrived = latest && latest.id !== latestId && !isHeld;
  isHeld = false;
  latestId = latest?.id;
  // While a hand entry is under way, another truck's fee could be taken for its result.
  if (form.ariaBusy === "true") return;
  feature(hasArrived ? latest : ticket);
}

function feature(load) {
  featuredId = load?.id;
  showFigures($("last"), {
    Ticket: load?.id ?? "–",
    Truck: load?.truck || "–",
    "Net weight": load ? `${load.weight_t} t` : "–",
    Decision: load ? decisionPill(load) : "–",
    Destination: load?.destination ?? "–",
    Fee: (load && fee(load)) || "–",
  });
}

async function judge(event) {
  event.preventDefault();
  const id = form.elements.ticket.value;
  const typed = typedLoad(form);
  let outcome = null;
  const send = async () => {
    feature(null);
    poller.refresh();
    requireWhole(typed);
    outcome = await post({ id, ...typed });
  };
  await save(form, send, { onRefused: (error) => offerCorrection(error, typed) });
  if (!outcome) {
    revealMessage();
    return;
  }
  const { decision, repeated } = outcome;
  form.reset();
  form.elements.ticket.focus({ preventScroll: true });
  if (repeated) {
    const text = `Ticket ${decision.id} was already judged, at ${time(decision.unix_ms)}. Nothing was charged again.`;
    report(decision, `${text}\n${summary(decision)}.`, "warn");
  } else {
    report(decision, `Ticket ${decision.id} is saved. ${summary(decision)}.`, "good");
  }
}

async function post(reading) {
  const { content, headers } = await request("readings", { method: "POST", body: reading, as: "json+headers" });
  return { decision: content, repeated: headers.get("Pickline-Repeated") === "true" };
}

function offerCorrection(error, typed) {
  const ticket = error.content?.ticket;
  if (!ticket) return;
  const correct = button(`Correct ticket ${ticket.id} to these figures`, () => openTicket(ticket.id, typed));
  showMessage(form, error.message, "bad").append(correct);
}

function report(decision, text, tone) {
  feature(decision);
  isHeld = true;
  showMessage(form, text, tone);
  revealMessage();
  poller.refresh();
}

function reportChange(decision, done) {
  // The form still holds the figures that led to the correction.
  if (form.elements.ticket.value.trim().toLowerCase() === decision.id.toLowerCase()) form.reset();
  report(decision, `Ticket ${decision.id} is ${done}. ${summary(decision)}.`, done === "unchanged" ? "warn" : "good");
}

function revealMessage() {
  form.querySelector(".message").scrollIntoView({ block: "nearest" });
}

addLoadFields(form);
setUpTicket(reportChange);
form.onsubmit = judge;
$("search").oninput = () => {
  rowCount = PAGE_ROWS;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => poller.start(), TYPING_MS);
};
$("more").onclick = () => {
  rowCount = Math.min(4 * rowCount, MOST_ROWS);
  poller.start();
};
poller.start();
