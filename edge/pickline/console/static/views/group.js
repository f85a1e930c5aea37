// One group of pieces that look alike, with the buttons that name all of it or a part.
import { NO_PIECE, UNKNOWN, percent, words } from "../format.js";
import { button, dim, make } from "../shared/dom.js";
import { apiUrl } from "../shared/http.js";
import { save } from "../shared/save.js";
import { showKeyed } from "../widgets.js";

export const pictureOf = (id) => apiUrl(`doubts/${encodeURIComponent(id)}.jpg`);

export class Group {
  #name;
  #buttons = new Map();
  #pictures = make("div", { className: "pieces" });
  #prompt = dim("");
  #materials = make("div", { className: "materials" });
  #form;
  card;

  /** `name(ids, material)` saves a name, and gives what the card is then to show. */
  constructor(doubts, name) {
    this.#name = name;
    for (const doubt of doubts) this.#addPicture(doubt);
    const field = make("input", { placeholder: "A new material", maxLength: 64, required: true, size: 14 });
    field.ariaLabel = "A new material";
    const noPiece = button(words(NO_PIECE), () => this.#save(NO_PIECE));
    const typed = make("span", { className: "controls" }, field, make("button", {}, "Name"));
    this.#form = make("form", { className: "controls" }, this.#prompt, this.#materials, noPiece, typed);
    this.#form.onsubmit = async (event) => {
      event.preventDefault();
      if (await this.#save(field.value)) field.value = "";
    };
    this.card = make("div", { className: "card group" }, this.#pictures, this.#form);
    this.#showPrompt();
  }

  /** A new material's button comes last, so that the others stay where they are. */
  offer(materials) {
    const build = (material) => button(material, () => this.#save(material));
    showKeyed(this.#materials, materials, (material) => material, build);
  }

  /** `named` gives the correction of each piece that has one. */
  setNamed(named) {
    for (const [id, picture] of this.#buttons) {
      picture.inert = named.has(id);
      picture.lastChild.textContent = words(named.get(id)?.material ?? "");
      if (picture.inert) picture.ariaPressed = "false";
    }
    this.#showPrompt();
  }

  #addPicture(doubt) {
    const guess = doubt.material === UNKNOWN ? "Unknown" : `${doubt.material}? ${percent(doubt.score)}`;
    const image = make("img", { src: pictureOf(doubt.id), alt: guess, title: guess, loading: "lazy" });
    const picture = button(image, () => {
      picture.ariaPressed = String(picture.ariaPressed !== "true");
      this.#showPrompt();
    });
    picture.append(make("span"));
    picture.ariaPressed = "false";
    this.#buttons.set(doubt.id, picture);
    this.#pictures.append(picture);
  }

  /** The marked pieces, or all if none is marked. */
  #chosen() {
    const waiting = [...this.#buttons].filter(([, picture]) => !picture.inert);
    const marked = waiting.filter(([, picture]) => picture.ariaPressed === "true");
    return { ids: (marked.length ? marked : waiting).map(([id]) => id), areMarked: marked.length > 0 };
  }

  #showPrompt() {
    const { ids, areMarked } = this.#chosen();
    const unmarked = ["All are named.", "Name it:"][ids.length] ?? `Name all ${ids.length}:`;
    this.#prompt.textContent = areMarked ? `Name the ${ids.length} marked:` : unmarked;
    this.#form.inert = !ids.length;
  }

  #save(material) {
    const { ids } = this.#chosen();
    return save(this.card, () => this.#name(ids, material));
  }
}
