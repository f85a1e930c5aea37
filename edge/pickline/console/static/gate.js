// The gate's page: the last load in large, the latest decisions, and a form for a reading by hand.
import { $, api, cells, make, showFigures } from "./parts.js";
import { signedIn } from "./session.js";

const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const fee = (load) => (load.fee == null ? "–" : `${load.fee.toFixed(2)} ${load.currency}`);
const inert = (load) => (load.inert_share == null ? "–" : `${percent(load.inert_share)} (${percent(load.inert_share_low)} to ${percent(load.inert_share_high)})`);
const pill = (load) => make("span", { className: `pill ${{ accept: "good", reject: "bad" }[load.decision] ?? ""}` }, load.decision);
const showAlarm = (text) => $("alarms").replaceChildren(text ? make("div", {}, text) : "");

function show({ name, method, inert_above, problem, decisions }) {
  document.title = `${name} · pickline`;
  $("name").textContent = name;
  $("method").textContent = `above ${percent(inert_above)} inert, by ${method}`;
  showAlarm(problem);
  const [last] = decisions;
  showFigures($("last"), last ? { Ticket: last.id, Decision: last.decision, "Inert by weight": percent(last.inert_share), Destination: last.destination ?? "–", Fee: fee(last) } : {});
  $("decisions").replaceChildren(
    cells("th", ["Time", "Ticket", "Truck", "t", "m³", "Inert by weight", "In the photo", "Decision", "Destination", "Fee"]),
    ...decisions.map((load) => cells("td", [new Date(load.unix_ms).toLocaleString(), load.id, load.truck ?? "", load.weight_t, load.volume_m3,
      inert(load), percent(load.photo_inert_share), pill(load), load.reason ?? load.destination ?? "–", fee(load)])));
}

const refresh = () => api("decisions").then(show, () => showAlarm("The gate does not answer, so this page is out of date."));

$("reading").onsubmit = async (event) => {
  event.preventDefault();
  const form = event.target;
  await api("readings", "POST", { id: form.ticket.value, weight_t: +form.weight_t.value, volume_m3: +form.volume_m3.value });
  form.reset();
  await refresh();
};
show(await signedIn("decisions"));
setInterval(() => document.hidden || refresh(), 2000);
