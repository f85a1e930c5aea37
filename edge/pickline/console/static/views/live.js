// The Live view: the belt, the rates, the pickers and the latest pieces.
import { Belt } from "../belt.js";
import { UNKNOWN, count, percent, words } from "../format.js";
import { $, dim, pill, row, showFigures } from "../shared/dom.js";
import { named, showShares } from "../widgets.js";

const RATE_OVER_MS = 60000;
const RATE_AFTER_MS = 2000;
const LATEST_SHOWN = 5;

/** A picker that only listens confirms none of its picks, and they count all the same. */
const picksOf = ({ states }) => (states.picked ?? 0) + (states.missed ?? 0) + (states.unconfirmed ?? 0);

export class LiveView {
  #line = null;
  #belt = null;
  /** The statuses of the last minute, all from one connection, and so from one start of the line. */
  #recent = [];
  #lastPicked = new Map();
  #animation = null;

  open() {
    const draw = (now) => {
      this.#belt?.draw(now);
      this.#animation = requestAnimationFrame(draw);
    };
    this.#animation = requestAnimationFrame(draw);
  }

  close() {
    cancelAnimationFrame(this.#animation);
  }

  setLine(line) {
    if (JSON.stringify(line) === JSON.stringify(this.#line)) return;
    this.#line = line;
    this.#belt = new Belt($("belt"), line);
    this.#lastPicked.clear();
    this.showUnknown();
  }

  take(event) {
    if (event.event === "status") this.#showStatus(event);
    else if (event.event === "outcome" || event.event === "passed") this.#showEnding(event);
    this.#belt.take(event);
  }

  showUnknown() {
    this.#recent = [];
    this.#showPickers(() => pill("unknown"));
  }

  #showStatus(status) {
    this.#recent = [...this.#recent.filter((each) => status.unix_ms - each.unix_ms <= RATE_OVER_MS), status];
    this.#belt.materials = status.known_materials;
    showFigures($("figures"), {
      "Belt, m/s": status.ended ? "–" : (status.speed_mm_s / 1000).toFixed(2),
      "Pieces a minute": this.#rate((each) => each.pieces),
      "Picks a minute": this.#rate(picksOf),
      Pieces: count(status.pieces),
      Picks: count(picksOf(status)),
      Skipped: count(status.states.skipped),
      Unrecognised: percent((status.materials[UNKNOWN] ?? 0) / Math.max(status.pieces, 1)),
      "Belt covered": percent(status.coverage),
    });
    showShares($("materials"), status.materials);
    this.#showPickers((name) => stateOf(name, status));
  }

  #rate(counted) {
    const first = this.#recent[0];
    const last = this.#recent.at(-1);
    const elapsedMs = last.unix_ms - first.unix_ms;
    if (last.ended || elapsedMs < RATE_AFTER_MS) return "–";
    return count((60000 * (counted(last) - counted(first))) / elapsedMs);
  }

  #showPickers(pillOf) {
    if (!this.#line) return;
    const rows = this.#line.pickers.map(({ name }) => row(name, dim(this.#lastPicked.get(name) ?? ""), pillOf(name)));
    $("pickers").replaceChildren(...(rows.length ? rows : [dim("None: this line only counts.")]));
  }

  #showEnding(event) {
    if (event.result === "picked") this.#lastPicked.set(event.picker, `last took ${event.material}`);
    const details = [words(event.result), event.reason ?? event.picker].filter(Boolean).join(" · ");
    $("latest").prepend(row(named(event.material), dim(details)));
    $("latest").children[LATEST_SHOWN]?.remove();
  }
}

function stateOf(picker, status) {
  if (status.ended) return pill("stopped");
  if (status.alarms[`picker ${picker}`]) return pill("not ready", "bad");
  return status.armed ? pill("ready", "good") : pill("disarmed");
}
