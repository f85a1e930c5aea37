// The Teach view: unknown and doubtful pieces in groups, and the list of those that have been named.
import { NO_PIECE, count, pieces, words } from "../format.js";
import { Poller, request } from "../shared/connection.js";
import { $, button, dim, make } from "../shared/dom.js";
import { save } from "../shared/save.js";
import { download, showKeyed } from "../widgets.js";
import { Group, pictureOf } from "./group.js";

const REFRESH_MS = 3000;
// The first grouping loads a network, and may have the records of an older pickline to take in.
const SLOW_MS = 120000;
const PICTURES_LISTED = 3;
const CLEARING = "Clear the list, with its pictures? The line keeps what it has learnt. Export first to keep a copy.";

export class TeachView {
  #groups = [];
  #overview = null;
  /** The correction of each piece that has been named while this page was open. */
  #named = new Map();
  #poller = new Poller({
    path: () => "corrections",
    show: (overview) => this.#show(overview),
    everyMs: REFRESH_MS,
    timeoutMs: 15000,
    region: $("teach"),
  });

  constructor() {
    $("more-doubts").onclick = () => this.#loadGroups();
    $("to-named").onclick = () => $("named").scrollIntoView();
    $("export").onclick = () => save($("exporting"), () => download("corrections.zip"));
    $("clear").onclick = () => confirm(CLEARING) && save($("exporting"), () => this.#clear());
  }

  open() {
    this.#poller.start();
    this.#loadGroups();
  }

  close() {
    this.#poller.stop();
  }

  /** Only when asked, so that no group changes between a look at it and a tap. */
  #loadGroups() {
    return save($("teach-head"), async () => {
      const { groups } = await request("doubts", { timeoutMs: SLOW_MS });
      this.#named.clear();
      this.#groups = groups.map((doubts) => new Group(doubts, (ids, material) => this.#name(ids, material)));
      const cards = this.#groups.map((group) => group.card);
      $("groups").replaceChildren(...(cards.length ? cards : [dim("No piece waits for a name.")]));
      this.#updateGroups();
      await this.#poller.refresh();
    });
  }

  async #name(ids, material) {
    try {
      const correction = await request("corrections", { method: "POST", body: { ids, material } });
      for (const id of correction.ids) this.#named.set(id, correction);
      this.#updateGroups();
      return this.#confirmation(correction);
    } finally {
      // After a refusal too: the list then shows the name that someone else gave.
      await this.#poller.refresh();
    }
  }

  #confirmation(correction) {
    const { ids, material, examples_change } = correction;
    const learnt = examples_change === null ? "" : " The line learns it now.";
    const parts = [`Saved: ${pieces(ids.length)} as ${words(material)}.${learnt}`];
    const undo = (event) => save(event.target.closest(".card"), () => this.#undo(correction.number));
    parts.push(button("Undo", undo));
    if (examples_change !== null && material !== NO_PIECE) {
      const href = `#recipes/${new URLSearchParams({ material })}`;
      parts.push(make("a", { href }, `Put ${material} in a recipe`));
    }
    const confirmation = make("div", { className: "controls" }, ...parts);
    confirmation.dataset.correction = correction.number;
    return confirmation;
  }

  async #undo(number) {
    await request(`corrections/${number}`, { method: "DELETE" });
    for (const [id, correction] of this.#named) {
      if (correction.number === number) this.#named.delete(id);
    }
    await this.#poller.refresh();
  }

  async #clear() {
    await request(`corrections?through=${this.#overview.corrections[0].number}`, { method: "DELETE" });
    await this.#poller.refresh();
    this.#loadGroups();
  }

  #show(overview) {
    this.#overview = overview;
    const { waiting, named, corrections, learns } = overview;
    const use = learns ? "" : " This line's detector does not learn from them until it is trained on an export.";
    const how = "Name a whole group, or tap some pieces to name only those.";
    $("doubt-count").textContent = `${count(waiting)} wait for a name, and ${count(named)} have one. ${how}${use}`;
    $("clear").hidden = !corrections.length;
    this.#noteNamed(corrections, overview.oldest_listed);
    this.#updateGroups();
    showKeyed(
      $("corrections"),
      corrections,
      (each) => each.number,
      (each) => this.#entry(each),
    );
  }

  /** Another operator may have named pieces, or undone a name. */
  #noteNamed(corrections, oldestListed) {
    const listed = new Set(corrections.map((each) => each.number));
    const isUndone = (number) => number >= oldestListed && !listed.has(number);
    for (const [id, { number }] of this.#named) {
      if (isUndone(number)) this.#named.delete(id);
    }
    for (const confirmation of $("groups").querySelectorAll("[data-correction]")) {
      if (isUndone(Number(confirmation.dataset.correction))) confirmation.remove();
    }
    for (const correction of corrections) {
      for (const id of correction.ids) this.#named.set(id, correction);
    }
  }

  #updateGroups() {
    for (const group of this.#groups) {
      group.offer(this.#overview?.materials ?? []);
      group.setNamed(this.#named);
    }
  }

  #entry({ number, ids, material, unix_ms }) {
    const pictures = ids.slice(0, PICTURES_LISTED).map((id) => make("img", { src: pictureOf(id), alt: "" }));
    const details = dim(`${pieces(ids.length)}, ${new Date(unix_ms).toLocaleString()}`);
    const text = make("span", { className: "grow" }, make("b", {}, words(material)), " ", details);
    const undo = button("Undo", () => save(entry, () => this.#undo(number)));
    const entry = make("div", { className: "entry controls" }, ...pictures, text, undo);
    return entry;
  }
}
