// The line's console: it follows the line's events, and shows one view at a time.
import { EventStream, request } from "./shared/connection.js";
import { $ } from "./shared/dom.js";
import { Switches } from "./switches.js";
import { AuditView } from "./views/audit.js";
import { HistoryView } from "./views/history.js";
import { LiveView } from "./views/live.js";
import { LoadsView } from "./views/loads.js";
import { RecipesView } from "./views/recipes.js";
import { TeachView } from "./views/teach.js";
import { WindowView } from "./views/window.js";

const switches = new Switches();
const views = {
  live: new LiveView(),
  teach: new TeachView(),
  audit: new AuditView(),
  loads: new LoadsView(),
  history: new HistoryView(),
  recipes: new RecipesView(),
  window: new WindowView(),
};
let shown = null;

/** The line may have been restarted with other pickers, shifts or another window. */
async function loadLine() {
  const line = await request("line", { timeoutMs: 20000 });
  document.title = `${line.name} · pickline`;
  $("name").textContent = line.name;
  $("gate").hidden = !line.gate;
  if (line.gate) $("gate").href = line.gate;
  views.live.setLine(line);
  views.history.setLine(line);
}

function take(event) {
  views.live.take(event);
  if (event.event !== "status") return false;
  switches.show(event);
  return true;
}

function forgetStatus() {
  switches.showUnknown();
  views.live.showUnknown();
}

/** The address is `#view`, or `#view/argument`. */
function showView() {
  const [wanted, argument] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(views, wanted) ? wanted : "live";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  scrollTo(0, 0);
  shown?.close();
  shown = views[name];
  shown.open(new URLSearchParams(argument));
}

addEventListener("hashchange", showView);
new EventStream({ path: "events", prepare: loadLine, take, onStale: forgetStatus }).start();
showView();
