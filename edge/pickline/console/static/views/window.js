// The Window view: four taps on the camera's picture, and two lengths.
import { numberIn } from "../format.js";
import { Poller, request } from "../shared/connection.js";
import { $ } from "../shared/dom.js";
import { save, showMessage } from "../shared/save.js";
import { drawWindow } from "./window-drawing.js";

const REFRESH_MS = 3000;
const STEPS = [
  "Tap corner 1: on the edge where pieces come in, at the side from which the pickers measure.",
  "Tap corner 2: across the belt from corner 1.",
  "Tap corner 3: downstream of corner 2.",
  "Tap corner 4: downstream of corner 1.",
];
const WHOLE = "Pieces come in at the yellow edge, from corner 1 to 2, and move as the arrow shows.";
const SAVED =
  "Saved in the config. Restart the line to use it. Then check the pickers' places, which count from the yellow " +
  "edge, and calibrate again any arm that was calibrated.";

const canvas = $("picture");
const fields = $("corners").elements;

export class WindowView {
  #picture = null;
  #saved = null;
  /** The revision of the window from which the operator started. */
  #revision = null;
  #corners = [];
  #earlierCorners = [];
  #pollers = [
    new Poller({
      path: () => "corners",
      show: (saved) => this.#showSaved(saved),
      everyMs: REFRESH_MS,
      region: $("window"),
    }),
    new Poller({
      path: () => "picture.jpg",
      as: "file",
      show: (file) => this.#showPicture(file.blob),
      everyMs: REFRESH_MS,
      timeoutMs: 8000,
      region: $("corners"),
    }),
  ];

  constructor() {
    canvas.onclick = (tap) => this.#tap(tap);
    $("new-corners").onclick = () => this.#change([]);
    $("undo-corner").onclick = () => this.#undo();
    $("corners").onsubmit = (event) => {
      event.preventDefault();
      save($("corners"), () => this.#save(), { onRefused: (error) => error.status === 409 && this.#reload() });
    };
  }

  open() {
    this.#revision = null;
    showMessage($("corners"), "");
    for (const poller of this.#pollers) poller.start();
  }

  close() {
    for (const poller of this.#pollers) poller.stop();
  }

  #showSaved(saved) {
    const isUntouched = this.#revision === null || !this.#isEdited();
    const isNew = saved.revision !== this.#revision;
    this.#saved = saved;
    if (isNew && isUntouched) {
      this.#revision = saved.revision;
      this.#corners = saved.corners_px;
      this.#earlierCorners = [];
      for (const field of [fields.width_mm, fields.length_mm]) {
        field.defaultValue = saved[field.name];
        field.value = saved[field.name];
      }
    }
    this.#draw();
  }

  async #showPicture(blob) {
    const picture = await createImageBitmap(blob);
    this.#picture?.close();
    this.#picture = picture;
    canvas.width = picture.width;
    canvas.height = picture.height;
    this.#draw();
  }

  #isEdited() {
    const isTyped = [fields.width_mm, fields.length_mm].some((field) => field.value !== field.defaultValue);
    return isTyped || this.#earlierCorners.length > 0;
  }

  /** A tap on a whole window changes nothing, so that a stray touch cannot spoil it. */
  #tap(tap) {
    if (this.#corners.length === 4 || !this.#picture) return;
    const scale = canvas.width / canvas.clientWidth;
    const x = Math.min(Math.max(Math.round(tap.offsetX * scale), 0), canvas.width);
    const y = Math.min(Math.max(Math.round(tap.offsetY * scale), 0), canvas.height);
    this.#change([...this.#corners, [x, y]]);
  }

  #change(corners) {
    this.#earlierCorners.push(this.#corners);
    this.#corners = corners;
    showMessage($("corners"), "");
    this.#draw();
  }

  #undo() {
    this.#corners = this.#earlierCorners.pop() ?? this.#corners;
    this.#draw();
  }

  #draw() {
    if (!this.#saved) return;
    const waits = this.#saved.in_use ? "" : " The line uses the saved window from its next start.";
    const state = this.#earlierCorners.length ? " These corners are not saved yet." : waits;
    $("corner-step").textContent = STEPS[this.#corners.length] ?? WHOLE + state;
    $("undo-corner").hidden = !this.#earlierCorners.length;
    if (this.#picture) drawWindow(canvas, this.#picture, this.#corners);
  }

  async #save() {
    const body = {
      corners_px: this.#corners,
      width_mm: numberIn(fields.width_mm, "The width") ?? 0,
      length_mm: numberIn(fields.length_mm, "The length") ?? 0,
      revision: this.#revision,
    };
    await request("corners", { method: "PUT", body, timeoutMs: 20000 });
    await this.#reload();
    return SAVED;
  }

  #reload() {
    this.#revision = null;
    return this.#pollers[0].refresh();
  }
}
