// The one way to show that data is out of date: what is marked `data-live` is dimmed, and an alarm says why.
import { showAlarms } from "./alarms.js";

const reasons = new Map();
const freshAt = new WeakMap();

/** The data in `region` has just come from the server. */
export function markFresh(region) {
  freshAt.set(region, new Date());
  region.classList.remove("stale");
  dropAlarm(region);
}

/** The data in `region` is out of date. With no `reason` it is only dimmed, as while it loads. */
export function markStale(region, reason = null) {
  region.classList.add("stale");
  if (!reason) return;
  const since = freshAt.has(region) ? ` This page shows the state at ${freshAt.get(region).toLocaleTimeString()}.` : "";
  reasons.set(region, reason + since);
  showReason();
}

/** Takes away the region's alarm, as when the region is no longer shown. */
export function dropAlarm(region) {
  if (reasons.delete(region)) showReason();
}

function showReason() {
  // When the whole page is out of date, its parts need no alarms of their own.
  const reason = reasons.get(document.body) ?? [...reasons.values()][0];
  showAlarms("stale", reason ? [["Out of date", reason]] : []);
}
