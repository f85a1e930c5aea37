// The belt from the window to the last picker. Each look is laid where it was taken, and all moves with the travel.
import { colour } from "./colours.js";

const MARGIN_MM = 120;
const TITLES_PX = 34;
const MOST_HEIGHT_VH = 48;
const MOST_LOOKS = 200;
const MOST_PIECES_NAMED = 80;
const CARRY_MS = 1000;

export class Belt {
  #canvas;
  #pen;
  #line;
  #fromMm;
  #toMm;
  #runId = null;
  #looks = [];
  #pieces = new Map();
  #motion = null;
  #travelMm = null;
  #drawnAt = 0;
  #drawnWidth = null;
  /** In the order of the detector's classes. */
  materials = [];

  constructor(canvas, line) {
    this.#canvas = canvas;
    this.#pen = canvas.getContext("2d");
    this.#line = line;
    // The belt is looked at every third of the window, so until then its first part has no picture.
    this.#fromMm = 0.4 * line.belt.length_mm;
    this.#toMm = Math.max(2 * line.belt.length_mm, ...line.pickers.map((picker) => picker.end_mm)) + MARGIN_MM;
    canvas.style.maxWidth = `${(MOST_HEIGHT_VH * (this.#toMm - this.#fromMm)) / line.belt.width_mm}vh`;
  }

  take(event) {
    if (event.event === "motion") this.#takeMotion(event);
    else if (event.event === "look" && event.run_id === this.#runId) this.#takeLook(event);
    else if (event.event === "piece" && event.run_id === this.#runId) this.#pieces.set(event.id, event);
    else if (this.#pieces.has(event.id)) follow(this.#pieces.get(event.id), event);
  }

  draw(now) {
    const isMoving = this.#motion && now - this.#motion.at < CARRY_MS;
    if (!isMoving && this.#drawnWidth === this.#canvas.clientWidth) return;
    this.#drawnWidth = this.#canvas.clientWidth;
    const scale = this.#canvas.clientWidth / (this.#toMm - this.#fromMm);
    const height = Math.round(this.#line.belt.width_mm * scale) + TITLES_PX;
    this.#clear(scale, height);
    if (this.#motion) this.#advance(now);
    this.#drawnAt = now;
    for (const look of this.#looks) this.#drawLook(look, scale);
    this.#drawZone("camera", this.#fromMm * scale, this.#line.belt.length_mm * scale, height, "#93a0b2");
    for (const picker of this.#line.pickers) {
      this.#drawZone(picker.name, picker.start_mm * scale, picker.end_mm * scale, height, "#34c77b");
    }
    this.#drawBoxes(scale);
    for (const piece of this.#pieces.values()) this.#drawPiece(piece, scale);
  }

  #takeMotion(event) {
    if (event.run_id !== this.#runId) {
      this.#runId = event.run_id;
      this.#looks = [];
      this.#pieces.clear();
      this.#travelMm = null;
    }
    this.#motion = { ...event, at: performance.now() };
    const goneMm = event.travel_mm - this.#toMm - MARGIN_MM;
    this.#looks = this.#looks.filter((look) => look.travel_mm > goneMm).slice(-MOST_LOOKS);
    for (const [id, piece] of this.#pieces) {
      if (piece.belt_mm < goneMm) this.#pieces.delete(id);
    }
  }

  #takeLook(event) {
    const image = new Image();
    image.onload = () => this.#looks.push({ ...event, image });
    image.src = `data:image/jpeg;base64,${event.image}`;
  }

  #clear(scale, height) {
    const canvas = this.#canvas;
    const ratio = devicePixelRatio;
    const size = { width: Math.round(canvas.clientWidth * ratio), height: Math.round(height * ratio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    this.#pen.setTransform(ratio, 0, 0, ratio, -this.#fromMm * scale * ratio, TITLES_PX * ratio);
    this.#pen.clearRect(this.#fromMm * scale, -TITLES_PX, canvas.clientWidth, height);
    this.#pen.font = "600 12px system-ui, sans-serif";
  }

  #advance(now) {
    const ageMs = now - this.#motion.at;
    const mmPerMs = this.#motion.speed_mm_s / 1000;
    const toldMm = this.#motion.travel_mm + mmPerMs * Math.min(ageMs, CARRY_MS);
    const carriedMm = this.#travelMm + (ageMs < CARRY_MS ? mmPerMs * (now - this.#drawnAt) : 0);
    // Events arrive unevenly, so the travel only leans toward each.
    const isNear = this.#travelMm !== null && Math.abs(toldMm - carriedMm) < 200;
    this.#travelMm = isNear ? carriedMm + 0.08 * (toldMm - carriedMm) : toldMm;
  }

  #drawLook(look, scale) {
    const { length_mm, width_mm } = this.#line.belt;
    const { image } = look;
    // What stays of each is its middle, where parallax is least.
    const share = look === this.#looks[0] ? 1 : 0.7;
    const x = (this.#travelMm - look.travel_mm) * scale;
    const source = [0, 0, image.width * share, image.height];
    this.#pen.drawImage(image, ...source, x, 0, length_mm * scale * share, width_mm * scale);
  }

  #drawZone(title, start, end, height, tint) {
    const pen = this.#pen;
    pen.fillStyle = `${tint}12`;
    pen.fillRect(start + 2, -TITLES_PX, end - start - 4, height);
    pen.fillStyle = tint;
    pen.fillRect(start + 2, -4, Math.max(end - start - 4, 3), end - start > 8 ? 3 : height);
    pen.fillText(title, start + 10, -13);
  }

  /** What the latest look found, and has not yet been reported as a piece. */
  #drawBoxes(scale) {
    const look = this.#looks.at(-1);
    if (!look) return;
    const centres = [...this.#pieces.values()].map((piece) => [look.travel_mm - piece.belt_mm, piece.y_mm]);
    const movedMm = this.#travelMm - look.travel_mm;
    this.#pen.lineWidth = 1;
    for (const [x0, y0, x1, y1, material] of look.boxes) {
      if (centres.some(([x, y]) => x0 < x && x < x1 && y0 < y && y < y1)) continue;
      this.#pen.strokeStyle = `${colour(this.materials[material] ?? "unknown")}b0`;
      this.#pen.strokeRect((x0 + movedMm) * scale, y0 * scale, (x1 - x0) * scale, (y1 - y0) * scale);
    }
  }

  #drawPiece(piece, scale) {
    const pen = this.#pen;
    const x = (this.#travelMm - piece.belt_mm) * scale;
    const y = piece.y_mm * scale;
    const taken = piece.result === "picked";
    const tint = colour(taken ? "picked" : piece.material);
    pen.beginPath();
    for (const [dx, dy] of piece.outline_mm ?? boxOf(piece)) pen.lineTo(x + dx * scale, y + dy * scale);
    pen.closePath();
    pen.strokeStyle = tint;
    pen.fillStyle = taken ? "#14181ee8" : `${tint}30`;
    pen.lineWidth = taken ? 1 : 2;
    pen.fill();
    pen.stroke();
    if (this.#pieces.size < MOST_PIECES_NAMED) {
      const top = Math.max(y - (piece.width_mm / 2) * scale - 5, 12);
      pen.fillStyle = tint;
      pen.fillText(taken ? "picked" : piece.material, x - (piece.length_mm / 2) * scale, top);
    }
    if (piece.pick && !piece.result) this.#drawPick(piece.pick, x + piece.grasp_mm[0] * scale, scale);
  }

  /** A ring where the picker will act, and a line to it from the grasp point. */
  #drawPick(pick, graspX, scale) {
    const pen = this.#pen;
    const x = pick.x_mm * scale;
    const y = pick.y_mm * scale;
    pen.strokeStyle = "#fff";
    pen.lineWidth = 2;
    pen.beginPath();
    pen.arc(x, y, 9, 0, 2 * Math.PI);
    pen.moveTo(x - 9, y);
    pen.lineTo(Math.min(graspX, x - 9), y);
    pen.stroke();
  }
}

function follow(piece, event) {
  if (event.event === "pick") piece.pick = event;
  else if (event.event === "returned" || event.event === "cancel") piece.pick = null;
  else if (event.event === "outcome" || event.event === "passed") piece.result = event.result;
}

function boxOf(piece) {
  const along = piece.length_mm / 2;
  const across = piece.width_mm / 2;
  return [
    [-along, -across],
    [along, -across],
    [along, across],
    [-along, across],
  ];
}
