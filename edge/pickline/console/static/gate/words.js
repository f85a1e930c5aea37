// A decision's fields, as the operator reads them.
import { pill } from "../shared/dom.js";

const TONES = { accept: "good", reject: "bad", inspect: "warn" };

export const percent = (share) => (share == null ? "" : `${Math.round(100 * share)}%`);

export const time = (unixMs) => new Date(unixMs).toLocaleString([], { dateStyle: "short", timeStyle: "short" });

export const fee = (load) => (load.fee == null ? "" : `${load.fee.toFixed(2)} ${load.currency}`.trim());

export const decisionPill = (load) => pill(load.decision, TONES[load.decision] ?? "");

export function inertShare(load) {
  if (load.inert_share == null) return "";
  return `${percent(load.inert_share)} (${percent(load.inert_share_low)} to ${percent(load.inert_share_high)})`;
}

/** As in "2.4 t in 10 m³, truck AB 12: reject, landfill, 480.00 HKD". */
export function summary(load) {
  const truck = load.truck ? `, truck ${load.truck}` : "";
  const reason = load.decision === "void" ? "no charge" : load.reason;
  const result = [load.decision, reason, load.destination, fee(load)].filter(Boolean).join(", ");
  return `${load.weight_t} t in ${load.volume_m3} m³${truck}: ${result}`;
}
