// The alarms, in #alarms, which stays in view at the top of the page.
import { $, make } from "./dom.js";

// The page's own alarm comes first, as it says whether the others can be believed.
const groups = new Map([["stale", []]]);
let shown = "";

/** Replaces one group of alarms. Each is a [title, text] pair. */
export function showAlarms(group, alarms) {
  groups.set(group, alarms);
  const latest = JSON.stringify([...groups]);
  // A screen reader reads them out again whenever they are replaced.
  if (latest === shown) return;
  shown = latest;
  const rows = [...groups].flatMap(([name, members]) =>
    members.map(([title, text]) => make("div", { className: `alarm-${name}` }, make("b", {}, title), " ", text)),
  );
  $("alarms").replaceChildren(...rows);
}
