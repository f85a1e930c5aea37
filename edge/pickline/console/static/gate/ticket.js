// The dialog that shows a ticket's trail, and corrects or voids the ticket.
import { request } from "../shared/connection.js";
import { $, dim, make } from "../shared/dom.js";
import { save, showMessage } from "../shared/save.js";
import { addLoadFields, fillLoad, requireWhole, typedLoad } from "./fields.js";
import { summary, time } from "./words.js";

const ACTIONS = { corrected: "Corrected", voided: "Voided", "used again": "Used for another load" };
const form = $("change");
let current = null;
let onChanged = null;

/** `changed` gets the ticket's new decision, and the word for what was done to it. */
export function setUpTicket(changed) {
  onChanged = changed;
  addLoadFields(form);
  form.onsubmit = submit;
  $("close").onclick = () => $("ticket").close();
  // Its message would be hidden if it closed while it saves.
  $("ticket").oncancel = (event) => form.ariaBusy === "true" && event.preventDefault();
}

/** `typed` are figures to offer in place of the ticket's own. */
export async function openTicket(id, typed = null) {
  current = null;
  $("ticket-title").textContent = `Ticket ${id}`;
  $("trail").replaceChildren();
  fillLoad(form, {});
  form.elements.reason.value = "";
  $("ticket").showModal();
  await save(form, async () => {
    const ticket = await load(id);
    fillLoad(form, typed ? { truck: ticket.answer.truck, ...typed } : figuresOf(ticket));
  });
}

async function load(id) {
  const ticket = await request(`ticket?${new URLSearchParams({ id })}`);
  current = ticket.answer;
  $("trail").replaceChildren(...trailItems(ticket));
  form.querySelector("[value=void]").hidden = current.decision === "void";
  return ticket;
}

function figuresOf({ reading, answer }) {
  const figures = { truck: answer.truck, ...sizeOf(reading, answer) };
  const gross = tonnes(reading.in_t, reading.in_kg);
  const tare = tonnes(reading.out_t, reading.out_kg);
  const hasNet = (reading.weight_t ?? reading.weight_kg) != null;
  if (!hasNet && gross && tare) return { ...figures, in_t: gross, out_t: tare };
  return { ...figures, weight_t: answer.weight_t };
}

/** A volume that came from a height must follow that height, and the floor of the truck, when either is put right. */
function sizeOf(reading, answer) {
  const hasRegister = !form.querySelector(".height").hidden;
  if (hasRegister && reading.height_m && !reading.volume_m3) return { height_m: reading.height_m };
  return { volume_m3: answer.volume_m3 };
}

/** Only the gate can read kilograms that came as text, so those give nothing. */
function tonnes(t, kg) {
  return t ?? (typeof kg === "number" ? kg / 1000 : null);
}

function trailItems({ answer, trail }) {
  const answers = [...trail.map((change) => change.answer_before), answer];
  const headings = [`Judged, ${time(answers[0].unix_ms)}`, ...trail.map(headingOf)];
  return answers.map((each, index) => make("li", {}, dim(headings[index]), summary(each)));
}

function headingOf(change) {
  const by = change.by ? `, by ${change.by}` : "";
  const reason = change.reason ? `: ${change.reason}` : "";
  return `${ACTIONS[change.action]}, ${time(change.unix_ms)}${by}${reason}`;
}

async function submit(event) {
  event.preventDefault();
  if (!current) {
    showMessage(form, "The ticket could not be fetched. Close this, and open it again.", "bad");
    return;
  }
  const isVoiding = event.submitter.value === "void";
  const { id, revision } = current;
  const change = { id, revision, reason: form.elements.reason.value, by: form.elements.by.value };
  const typed = typedLoad(form);
  const send = async () => {
    if (!isVoiding) requireWhole(typed);
    const body = isVoiding ? change : { ...change, truck: "", ...typed };
    const decision = await request(isVoiding ? "voids" : "corrections", { method: "POST", body });
    $("ticket").close();
    const done = isVoiding ? "voided" : "corrected";
    onChanged(decision, decision.revision === revision ? "unchanged" : done);
  };
  // After someone else's change, the operator sees the new trail, and can then try again.
  const onRefused = (error) => error.status === 409 && load(id).catch(() => {});
  await save(form, send, { onRefused });
}
