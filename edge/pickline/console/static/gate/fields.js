// The fields of a load, which the form for a new ticket and the form for a correction share.
import { $ } from "../shared/dom.js";
import { RequestError } from "../shared/http.js";

const NAMES = ["truck", "in_t", "out_t", "weight_t", "volume_m3", "height_m"];

export function addLoadFields(form) {
  form.querySelector(".fields").append($("load-fields").content.cloneNode(true));
}

/** The fields that are filled in, as they were typed. The gate reads the numbers. */
export function typedLoad(form) {
  const entries = NAMES.map((name) => [name, form.elements[name].value.trim()]);
  return Object.fromEntries(entries.filter(([, text]) => text));
}

export function fillLoad(form, load) {
  for (const name of NAMES) form.elements[name].value = load[name] ?? "";
}

/** The gate would refuse it too, but in the names of its API. */
export function requireWhole(load) {
  if (!load.weight_t && !(load.in_t && load.out_t)) {
    throw new RequestError("Give the net weight, or both the gross and the tare.");
  }
  // The gate would take the volume, and pass over a height that has just been typed.
  if (load.volume_m3 && load.height_m) throw new RequestError("Give the volume or the height, and empty the other.");
  if (load.volume_m3) return;
  if (!load.height_m) throw new RequestError("Give the volume.");
  if (!load.truck) throw new RequestError("With a height, give the truck too.");
}
