// The History view, and the reports of a shift or a day.
import { drawBars } from "../chart.js";
import { amount, count, minute, percent, pieces, sum } from "../format.js";
import { Poller } from "../shared/connection.js";
import { $, cells, dim, row, showFigures } from "../shared/dom.js";
import { save } from "../shared/save.js";
import { download, named, setOptions, showPurity, showShares } from "../widgets.js";

const REFRESH_MS = 10000;
const ENDINGS = {
  picked: "Picked",
  missed: "Missed",
  unconfirmed: "Unconfirmed",
  skipped: "Skipped",
  not_wanted: "Not wanted",
};

export class HistoryView {
  #periods = [];
  #poller = new Poller({
    path: () => `history?${$("span").value}`,
    show: (history) => this.#show(history),
    everyMs: REFRESH_MS,
    timeoutMs: 30000,
    region: $("history"),
  });

  constructor() {
    $("span").onchange = () => this.#poller.start();
    $("reporting").onsubmit = (event) => {
      event.preventDefault();
      const query = new URLSearchParams(new FormData(event.target));
      save(event.target, () => download(`report.${event.submitter.value}?${query}`));
    };
    addEventListener("resize", () => $("history").hidden || drawBars($("throughput"), this.#periods));
  }

  open() {
    this.#poller.start();
  }

  close() {
    this.#poller.stop();
  }

  setLine(line) {
    setOptions($("reporting").elements.shift, [["", "the whole day"], ...line.shifts.map((name) => [name, name])]);
  }

  #show(history) {
    const { total, periods } = history;
    this.#periods = periods;
    $("history-span").textContent = `From ${minute(total.start)} until now`;
    $("reporting").elements.day.value ||= periods.at(-1).start.slice(0, 10);
    showTotals(total);
    drawBars($("throughput"), periods);
    $("legend").replaceChildren(
      ...Object.keys(total.by_material).sort().map(named),
      dim("A pale bar is not yet whole."),
    );
    showPurity($("purity"), history.purity, "None of these pieces has been audited.");
    showPeriods(periods, total);
    showPastAlarms(history.alarms, history.alarm_count);
  }
}

function showTotals(total) {
  showFigures($("totals"), {
    Pieces: count(total.pieces),
    Picked: count(total.by_state.picked),
    Unrecognised: percent(total.unrecognised_share),
    "Estimated kg": amount(sum(total.kg_by_material)),
    "Value recovered": amount(total.value_recovered),
    "Value unconfirmed": amount(total.value_unconfirmed),
    "Value lost": amount(total.value_lost),
  });
  showShares($("by-count"), total.by_material);
  showShares($("by-mass"), total.kg_by_material, (kg) => `${amount(kg)} kg`);
  if (total.unweighed)
    $("by-mass").append(row(dim(`No weight is set for the material of ${pieces(total.unweighed)}.`)));
  showShares($("by-state"), total.by_state);
  showShares($("by-reason"), total.skipped);
}

function showPeriods(periods, total) {
  const rowOf = (label, sums) =>
    cells("td", [
      label,
      count(sums.pieces),
      ...Object.keys(ENDINGS).map((ending) => count(sums.by_state[ending])),
      amount(sums.value_recovered),
      amount(sums.value_lost),
    ]);
  const headings = cells("th", ["Period", "Pieces", ...Object.values(ENDINGS), "Value recovered", "Value lost"]);
  const rows = periods.map((period) => rowOf(period.partial ? `${period.label} (part)` : period.label, period));
  $("periods").replaceChildren(headings, ...rows.reverse(), rowOf("Total", total));
}

function showPastAlarms(alarms, total) {
  const isCut = total > alarms.length;
  $("alarm-count").textContent = isCut ? `The latest ${alarms.length} of ${count(total)} alarms` : `Alarms: ${total}`;
  const rowOf = ({ start, source, message, seconds }) =>
    cells("td", [start.replace("T", " "), source, message, seconds === null ? "active" : `${count(seconds)} s`]);
  $("past-alarms").replaceChildren(...alarms.map(rowOf));
}
