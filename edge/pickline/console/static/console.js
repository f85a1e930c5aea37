// Follows the line's events, and shows one view at a time.
import { Belt } from "./belt.js";
import { showCorners } from "./corners.js";
import { $, api, dim, make, named, number, row, showFigures, showShares, words } from "./parts.js";
import { showHistory, showReview } from "./records.js";
import { signedIn } from "./session.js";

const SILENT_MS = 4000;

const line = await signedIn("line"), belt = new Belt(line), recent = [], lastPicked = new Map();
let status = null, heardAt = performance.now(), events = null;

function showAlarms(alarms) {
  $("alarms").replaceChildren(...Object.entries(alarms).map(([source, text]) => make("div", {}, make("b", {}, source), text)));
}

function showStatus() {
  recent.push(status);
  const first = recent.length > 60 ? recent.shift() : recent[0], minutes = (status.unix_ms - first.unix_ms) / 60000;
  const rate = (count) => (minutes > 0.03 && count(status) >= count(first) ? number((count(status) - count(first)) / minutes) : "–");
  belt.materials = status.known_materials;
  Object.assign($("arming"), { textContent: status.armed ? "Armed" : "Disarmed", className: `pill ${status.armed ? "good" : "bad"}` });
  $("arm").hidden = status.armed;
  if ($("recipe").length !== status.recipes.length) $("recipe").replaceChildren(...status.recipes.map((name) => new Option(name, name)));
  if (document.activeElement !== $("recipe")) $("recipe").value = status.recipe;
  showAlarms(status.alarms);
  showFigures($("figures"), {
    "Belt, m/s": (status.speed_mm_s / 1000).toFixed(2), "Pieces a minute": rate((each) => each.pieces),
    "Picks a minute": rate((each) => each.states.picked ?? 0), Picked: number(status.states.picked ?? 0),
    Skipped: number(status.states.skipped ?? 0), Coverage: `${(100 * status.coverage).toFixed(1)}%`,
  });
  showShares($("materials"), status.materials);
  $("pickers").replaceChildren(...line.pickers.map(({ name }) => {
    const state = status.alarms[`picker ${name}`] ? ["not ready", "bad"] : status.armed ? ["ready", "good"] : ["disarmed", ""];
    return row(name, dim(lastPicked.get(name) ?? ""), make("span", { className: `pill ${state[1]}` }, state[0]));
  }), line.pickers.length ? "" : dim("None: this line only counts."));
}

function take(event) {
  if (event.event === "status") {
    [status, heardAt] = [event, performance.now()];
    showStatus();
  } else if (event.event === "outcome" || event.event === "passed") {
    if (event.result === "picked") lastPicked.set(event.picker, `last took ${event.material}`);
    $("latest").prepend(row(named(event.material), dim([words(event.result), event.reason ?? event.picker].filter(Boolean).join(" · "))));
    $("latest").children[5]?.remove();
  }
  belt.take(event);
}

// A page that no one sees costs the line nothing.
function follow() {
  events?.close();
  heardAt = performance.now();
  events = document.hidden ? null : Object.assign(new EventSource("/api/events"), { onmessage: (message) => take(JSON.parse(message.data)) });
}

async function showView() {
  const view = ["history", "review", "window"].find((name) => location.hash === `#${name}`) ?? "live";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("nav a")) link.toggleAttribute("aria-current", link.hash === `#${view}`);
  scrollTo(0, 0);
  if (view === "history") await showHistory();
  if (view === "review") await showReview((await api("status")).known_materials);
  if (view === "window") await showCorners(line.belt);
}

document.title = `${line.name} · pickline`;
$("name").textContent = line.name;
if (line.gate) document.querySelector("nav").append(make("a", { href: line.gate }, "Gate"));
$("arm").onclick = () => confirm("Arm the pickers? They will start to move.") && api("switches", "POST", { armed: true });
$("disarm").onclick = () => api("switches", "POST", { armed: false });
$("recipe").onchange = () => api("switches", "POST", { recipe: $("recipe").value }).finally(() => $("recipe").blur());
$("span").onchange = showHistory;
onhashchange = showView;
document.onvisibilitychange = follow;
setInterval(() => {
  if (!events || performance.now() - heardAt < SILENT_MS) return;
  showAlarms({ console: "The line does not answer, so this page is out of date." });
  Object.assign($("arming"), { textContent: "Unknown", className: "pill" });
}, 1000);
follow();
showView();
