// The Loads view: marks where a load or batch begins, and lists the latest with their reports.
import { count, minute, percent, pieces } from "../format.js";
import { Poller, request } from "../shared/connection.js";
import { $, button, dim, make } from "../shared/dom.js";
import { save } from "../shared/save.js";
import { download, showKeyed } from "../widgets.js";

const REFRESH_MS = 3000;
const TICKETS_EVERY_MS = 10000;
const TICKETS_SHOWN = 8;
const MATERIALS_SHOWN = 4;

export class LoadsView {
  #loads = new Poller({
    path: () => `loads?${new URLSearchParams({ search: $("load-search").value })}`,
    show: (content) => this.#show(content),
    everyMs: REFRESH_MS,
    region: $("loads"),
  });

  #tickets = new Poller({
    path: () => "tickets",
    show: showTickets,
    everyMs: TICKETS_EVERY_MS,
    timeoutMs: 8000,
    region: $("tickets"),
  });

  constructor() {
    const form = $("marking");
    form.onsubmit = (event) => {
      event.preventDefault();
      const { ticket, note } = form.elements;
      this.#mark({ ticket: ticket.value.trim() || null, note: note.value });
    };
    $("end-load").onclick = () => this.#mark({ end: true });
    $("load-search").oninput = () => this.#loads.start();
  }

  open() {
    this.#loads.start();
    this.#tickets.start();
  }

  close() {
    this.#loads.stop();
    this.#tickets.stop();
  }

  #mark(body) {
    return save($("marking"), async () => {
      // A mark counts from when it arrives, so one that waited for a sign-in would be in the wrong place.
      const load = await request("loads", { method: "POST", body, resend: false });
      if (load) $("marking").reset();
      await this.#loads.refresh();
      return load ? `Saved: load ${load.total.label} began at ${load.start.slice(11)}.` : "Saved: the load has ended.";
    });
  }

  #show({ open, loads }) {
    const none = "No load is open. Begin one as its first pieces reach the camera.";
    $("open-load").textContent = open ? `Load ${open.total.label} is open, with ${pieces(open.total.pieces)}.` : none;
    $("end-load").hidden = !open;
    const entries = showKeyed($("load-rows"), loads, keyOf, (load) => this.#entry(load));
    entries.forEach((entry, index) => entry.firstChild.replaceChildren(...description(loads[index])));
  }

  #entry(load) {
    const query = new URLSearchParams({ load: load.total.label });
    const entry = make(
      "div",
      { className: "entry controls" },
      make("div", { className: "grow" }),
      button("Report", () => save(entry, () => download(`report.html?${query}`))),
      button("Spreadsheet", () => save(entry, () => download(`report.csv?${query}`))),
      button("Change ticket", () => this.#changeTicket(entry, load)),
    );
    return entry;
  }

  /** In the page and not in a dialog, which would cover Disarm. */
  #changeTicket(entry, load) {
    const field = make("input", {
      value: load.ticket ?? "",
      maxLength: 100,
      required: true,
      "aria-label": "New ticket",
    });
    const cancel = button("Cancel", () => form.remove());
    const form = make(
      "form",
      { className: "controls whole" },
      field,
      make("button", { className: "go" }, "Save"),
      cancel,
    );
    form.onsubmit = (event) => {
      event.preventDefault();
      save(entry, async () => {
        await request(`loads/${load.number}`, { method: "PUT", body: { ticket: field.value } });
        form.remove();
        await this.#loads.refresh();
      });
    };
    entry.querySelector("form")?.remove();
    entry.append(form);
    field.focus();
  }
}

const keyOf = (load) => `${load.number} ${load.total.label}`;

function description({ total, start, end, note }) {
  const times = `${minute(start)} to ${end ? minute(end) : "now"}`;
  const ranked = Object.entries(total.by_material).sort((a, b) => b[1] - a[1]);
  const shares = ranked.slice(0, MATERIALS_SHOWN).map(([name, number]) => `${name} ${percent(number / total.pieces)}`);
  if (ranked.length > MATERIALS_SHOWN) shares.push(`${count(ranked.length - MATERIALS_SHOWN)} more`);
  const heading = make("div", {}, make("b", {}, total.label), " ", dim([times, note].filter(Boolean).join(" · ")));
  return [heading, [pieces(total.pieces), ...shares].join(" · ")];
}

function showTickets({ tickets, problem }) {
  const offer = (ticket) => {
    const details = [ticket.truck, ticket.weight_t && `${ticket.weight_t} t`, ticket.decision].filter(Boolean);
    return button([ticket.id, ticket.truck].filter(Boolean).join(" · "), () => {
      $("marking").elements.ticket.value = ticket.id;
      $("marking").elements.note.value = `At the gate: ${details.join(", ")}`;
    });
  };
  const title = problem ?? (tickets.length ? "From the gate:" : "");
  const items = [title, ...tickets.slice(0, TICKETS_SHOWN)];
  showKeyed($("tickets"), items, JSON.stringify, (item) => (item === title ? dim(title) : offer(item)));
}
