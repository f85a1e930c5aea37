// What several views are made of.
import { colour } from "./colours.js";
import { count, interval, minute, percent, pieces, sum, words } from "./format.js";
import { request } from "./shared/connection.js";
import { dim, make, row } from "./shared/dom.js";

const DOWNLOAD_WAIT_MS = 300000;

export const named = (name) =>
  make("span", {}, make("i", { className: "dot", style: { background: colour(name) } }), words(name));

/** A row and a bar for each amount, the largest first. */
export function showShares(place, amounts, written = count) {
  const whole = sum(amounts) || 1;
  const ranked = Object.entries(amounts).sort((a, b) => b[1] - a[1]);
  const rows = ranked.flatMap(([name, value]) => {
    const bar = make("i", { style: { width: `${(100 * value) / whole}%`, background: colour(name) } });
    const figures = dim(`${written(value)} · ${percent(value / whole)}`);
    return [row(named(name), figures), make("div", { className: "bar" }, bar)];
  });
  place.replaceChildren(...(rows.length ? rows : [dim("None.")]));
}

export function showPurity(place, purities, none) {
  const meaning = "Purity is the share of the pieces that the recipe sends there. The 95% interval is in brackets.";
  place.replaceChildren(...purities.map(purityOfOneBin), dim(purities.length ? meaning : none));
}

function purityOfOneBin({ bin, purity, named_right, audited, drawn_from, first, last, by_material }) {
  const title = make("b", {}, `${bin === null ? "Left on the belt" : `Bin ${bin}`}: ${interval(purity)}`);
  const shares = Object.entries(by_material).map(([name, share]) => `${name} ${percent(share)}`);
  const sample = `${count(audited)} of about ${pieces(drawn_from)}, from ${minute(first)} to ${minute(last)}`;
  const details = dim(`${sample}: ${shares.join(", ")}. The line named ${interval(named_right)} right.`);
  return make("div", { className: "entry" }, title, make("br"), details);
}

/** Replaces a list's options, and keeps its choice if that is still among them. Each is a [value, text] pair. */
export function setOptions(select, options) {
  const present = [...select.options].map((option) => [option.value, option.text]);
  if (JSON.stringify(present) === JSON.stringify(options)) return;
  const chosen = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

/**
 * Keeps one child of `place` for each item, and builds only those that are new.
 * A child that stays keeps its focus, its typing and its message, and is not swapped under a finger.
 */
export function showKeyed(place, items, keyOf, build) {
  const present = new Map([...place.children].map((child) => [child.dataset.key, child]));
  const wanted = items.map((item) => {
    const key = String(keyOf(item));
    const child = present.get(key) ?? build(item);
    child.dataset.key = key;
    return child;
  });
  for (const child of present.values()) {
    if (!wanted.includes(child)) child.remove();
  }
  wanted.forEach((child, index) => {
    if (place.children[index] !== child) place.insertBefore(child, place.children[index] ?? null);
  });
  return wanted;
}

/** Saves an answer as a file, and says so. A plain link would hide a refusal. */
export async function download(path) {
  const file = await request(path, { as: "file", timeoutMs: DOWNLOAD_WAIT_MS });
  const url = URL.createObjectURL(file.blob);
  make("a", { href: url, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_WAIT_MS);
  return `Downloaded ${file.name}.`;
}
