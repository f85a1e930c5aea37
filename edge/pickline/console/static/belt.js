// The belt from the window to the last picker. Each look is laid where it was taken, and all of it moves with the travel.
import { $, colour } from "./parts.js";

const MARGIN_MM = 120, TITLES_PX = 34;

export class Belt {
  constructor(line) {
    this.line = line;
    this.lengthMm = Math.max(line.belt.length_mm * 2, ...line.pickers.map((picker) => picker.end_mm)) + MARGIN_MM;
    // The belt is looked at every third of the window, so until then its first part has no picture.
    this.fromMm = 0.4 * line.belt.length_mm;
    this.materials = [];
    this.reset(null);
    const frame = (now) => { if (!$("live").hidden) this.draw(now); requestAnimationFrame(frame); };
    requestAnimationFrame(frame);
  }

  reset(run) { Object.assign(this, { run, looks: [], pieces: new Map(), motion: null, travel: null }); }

  take(event) {
    if (event.event === "motion") {
      if (event.run_id !== this.run) this.reset(event.run_id);
      this.motion = { ...event, at: performance.now() };
    } else if (event.event === "look" && event.run_id === this.run) {
      const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${event.image}` });
      image.onload = () => this.looks.push({ ...event, image });
    } else if (event.event === "piece" && event.run_id === this.run) {
      this.pieces.set(event.id, event);
    } else if (this.pieces.has(event.id)) {
      const piece = this.pieces.get(event.id);
      if (event.event === "pick") piece.pick = event;
      else if (event.event === "returned" || event.event === "cancel") piece.pick = null;
      else piece.end = event.result;
    }
    if (this.motion) this.forget(this.motion.travel_mm - this.lengthMm - MARGIN_MM);
  }

  forget(goneMm) {
    this.looks = this.looks.filter((look) => look.travel_mm > goneMm).slice(-200);
    for (const [id, piece] of this.pieces) if (piece.belt_mm < goneMm) this.pieces.delete(id);
  }

  advance(now) {
    const { travel_mm, speed_mm_s, at } = this.motion, ageMs = now - at, speed = ageMs < 1000 ? speed_mm_s / 1000 : 0;
    const told = travel_mm + speed_mm_s * Math.min(ageMs, 1000) / 1000, carried = this.travel + speed * (now - this.drawnAt);
    // Events arrive unevenly, so the travel only leans toward each.
    this.travel = this.travel !== null && Math.abs(told - carried) < 200 ? carried + 0.08 * (told - carried) : told;
  }

  draw(now) {
    const canvas = $("belt"), pen = canvas.getContext("2d"), { length_mm, width_mm } = this.line.belt;
    const width = canvas.clientWidth, scale = width / (this.lengthMm - this.fromMm), height = Math.round(width_mm * scale) + TITLES_PX;
    if (canvas.width !== Math.round(width * devicePixelRatio)) {
      Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: height * devicePixelRatio });
    }
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, -this.fromMm * scale * devicePixelRatio, TITLES_PX * devicePixelRatio);
    pen.clearRect(this.fromMm * scale, -TITLES_PX, width, height);
    pen.font = "600 12px system-ui, sans-serif";
    if (this.motion) this.advance(now);
    this.drawnAt = now;
    for (const look of this.looks) {
      // What stays of each is its middle, where parallax is least.
      const { image } = look, share = look === this.looks[0] ? 1 : 0.7, x = (this.travel - look.travel_mm) * scale;
      pen.drawImage(image, 0, 0, image.width * share, image.height, x, 0, length_mm * scale * share, width_mm * scale);
    }
    this.drawZone(pen, "camera", this.fromMm * scale, length_mm * scale, height, "#93a0b2");
    for (const picker of this.line.pickers) {
      this.drawZone(pen, picker.name, picker.start_mm * scale, picker.end_mm * scale, height, "#34c77b");
    }
    this.drawSightings(pen, scale);
    for (const piece of this.pieces.values()) this.drawPiece(pen, piece, scale);
  }

  drawZone(pen, title, start, end, height, tint) {
    pen.fillStyle = `${tint}12`;
    pen.fillRect(start + 2, -TITLES_PX, end - start - 4, height);
    pen.fillStyle = tint;
    pen.fillRect(start + 2, -4, Math.max(end - start - 4, 3), end - start > 8 ? 3 : height);
    pen.fillText(title, start + 10, -13);
  }

  drawSightings(pen, scale) {
    const look = this.looks.at(-1), pieces = [...this.pieces.values()];
    pen.lineWidth = 1;
    for (const [x0, y0, x1, y1, material] of look?.boxes ?? []) {
      const known = pieces.some((p) => x0 < look.travel_mm - p.belt_mm && look.travel_mm - p.belt_mm < x1 && y0 < p.y_mm && p.y_mm < y1);
      pen.strokeStyle = `${colour(this.materials[material] ?? "")}b0`;
      if (!known) pen.strokeRect((x0 + this.travel - look.travel_mm) * scale, y0 * scale, (x1 - x0) * scale, (y1 - y0) * scale);
    }
  }

  drawPiece(pen, piece, scale) {
    const x = (this.travel - piece.belt_mm) * scale, y = piece.y_mm * scale, a = piece.length_mm / 2, b = piece.width_mm / 2;
    const taken = piece.end === "picked", tint = colour(taken ? "picked" : piece.material);
    pen.beginPath();
    for (const [dx, dy] of piece.outline_mm ?? [[-a, -b], [a, -b], [a, b], [-a, b]]) pen.lineTo(x + dx * scale, y + dy * scale);
    pen.closePath();
    Object.assign(pen, { strokeStyle: tint, fillStyle: taken ? "#14181ee8" : `${tint}30`, lineWidth: taken ? 1 : 2 });
    pen.fill();
    pen.stroke();
    pen.fillStyle = tint;
    if (this.pieces.size < 80) pen.fillText(taken ? "picked" : piece.material, x - a * scale, Math.max(y - b * scale - 5, 12));
    if (piece.pick && !piece.end) {
      const at = [piece.pick.x_mm * scale, piece.pick.y_mm * scale];
      Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 });
      pen.beginPath();
      pen.arc(...at, 9, 0, 2 * Math.PI);
      pen.moveTo(at[0] - 9, at[1]);
      pen.lineTo(Math.min(x + piece.grasp_mm[0] * scale, at[0] - 9), at[1]);
      pen.stroke();
    }
  }
}
