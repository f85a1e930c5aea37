// The History and Review views.
import { $, api, cells, colour, dim, make, number, row, showFigures, showShares, sum } from "./parts.js";

export async function showHistory() {
  const { total, periods, alarms } = await api(`history?${$("span").value}`);
  showFigures($("totals"), {
    Pieces: number(total.pieces), Picked: number(total.by_state.picked ?? 0), "Estimated kg": number(sum(total.kg_by_material)),
    "Value recovered": number(total.value_recovered), "Value lost": number(total.value_lost),
  });
  const most = Math.max(...periods.map((period) => period.pieces));
  $("throughput").replaceChildren(...periods.map((period) => make("div", { title: `${period.label}: ${number(period.pieces)}` },
    make("small", {}, period.label.split(" ")[1] ?? period.label.slice(5)),
    ...Object.entries(period.by_material).sort().map(([name, count]) =>
      make("div", { style: { height: `${180 * count / most}px`, background: colour(name) } })))));
  showShares($("by-count"), total.by_material);
  showShares($("by-mass"), total.kg_by_material, " kg", "");
  if (total.unweighed) $("by-mass").append(row(dim(`${number(total.unweighed)} pieces have no kg_per_m2 in the config.`)));
  showShares($("by-state"), total.by_state);
  showShares($("by-reason"), total.skipped);
  $("periods").replaceChildren(
    cells("th", ["Period", "Pieces", "Picked", "Missed", "Skipped", "Value recovered", "Value lost"]),
    ...periods.reverse().map((p) => cells("td", [p.label, ...[p.pieces, p.by_state.picked, p.by_state.missed, p.by_state.skipped,
      p.value_recovered, p.value_lost].map((value) => number(value ?? 0))])));
  $("past-alarms").replaceChildren(...alarms.map((alarm) =>
    cells("td", [alarm.start.replace("T", " "), alarm.source, alarm.message, alarm.seconds === null ? "active" : `${alarm.seconds} s`])));
}

export async function showReview(materials) {
  const { doubts, waiting, corrected } = await api("doubts");
  $("doubt-count").textContent = `${number(waiting)} doubtful pieces wait, and ${number(corrected)} are corrected. Tap what each really is.`;
  $("doubts").replaceChildren(...doubts.map((doubt) => {
    const buttons = [...materials, "-"].map((material) => make("button", {
      async onclick() {
        await api(`doubts/${doubt.id}`, "PUT", { material });
        for (const button of buttons) button.setAttribute("aria-pressed", button === this);
      },
    }, material === "-" ? "no piece" : material));
    return make("div", { className: "card" },
      make("img", { src: `/api/doubts/${doubt.id}.jpg`, alt: "The doubted piece", loading: "lazy" }),
      row(`${doubt.boxes[0][0]}? ${Math.round(100 * doubt.score)}%`, dim(new Date(doubt.unix_ms).toLocaleTimeString())), ...buttons);
  }));
}
