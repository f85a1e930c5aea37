// Figures and names as the page writes them. The reports' formatting.py rounds in the same way.
import { RequestError } from "./shared/http.js";

export const NO_PIECE = "-";
export const UNKNOWN = "unknown";

const fixed = (value, digits) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const count = (value) => fixed(value ?? 0, 0);

/** A mass or a value. One under a hundredth gets four decimals, so that it does not read as nothing. */
export const amount = (value) => fixed(value, value > 0 && value < 0.01 ? 4 : 2);

export const percent = (share) => `${fixed(100 * share, 1)}%`;

export const interval = ({ share, low, high }) => `${percent(share)} (${percent(low)} to ${percent(high)})`;

export const pieces = (number) => (number === 1 ? "1 piece" : `${count(number)} pieces`);

export const sum = (amounts) => Object.values(amounts).reduce((all, each) => all + each, 0);

/** The server's times are in the line's own zone, and are shown as they come. */
export const minute = (text) => text.slice(0, 16).replace("T", " ");

const WORDS = new Map([
  ["not_wanted", "not wanted"],
  [NO_PIECE, "no piece"],
  ["*", "all other pieces"],
]);

export const words = (name) => WORDS.get(name) ?? name;

/** The number in a text field, with a decimal point or comma. An empty field gives null. */
export function numberIn(field, title) {
  const text = field.value.trim();
  if (!text) return null;
  // "1,200" may be a thousand and two hundred, or a little over one.
  if (!/^\d*[.,]?\d+$/.test(text) || /^[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new RequestError(`${title} must be a plain number, such as 1200 or 2.5.`, 422);
  }
  return Number(text.replace(",", "."));
}
