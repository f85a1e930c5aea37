// The Window view: four taps and two lengths.
import { $, api, notice } from "./parts.js";

const STEPS = ["upstream corner on the side where y is 0", "other upstream corner", "downstream corner on that same side", "last corner"];

export async function showCorners(belt) {
  const canvas = $("picture"), pen = canvas.getContext("2d"), form = $("corners");
  const picture = Object.assign(new Image(), { src: `/api/picture.jpg?at=${Date.now()}` });
  let corners = belt.corners_px;
  await picture.decode().catch(() => { throw new Error("The camera gives no picture."); });
  Object.assign(canvas, { width: picture.width, height: picture.height });
  for (const key of ["width_mm", "length_mm"]) form[key].value = belt[key];

  function draw() {
    pen.drawImage(picture, 0, 0);
    Object.assign(pen, { strokeStyle: "#34c77b", fillStyle: "#fff", lineWidth: picture.width / 400 });
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    if (corners.length === 4) pen.closePath();
    pen.stroke();
    for (const [x, y] of corners) pen.fillRect(x - 2 * pen.lineWidth, y - 2 * pen.lineWidth, 4 * pen.lineWidth, 4 * pen.lineWidth);
    const start = corners.length === 4 ? "To set a new rectangle on the belt's surface, tap" : "Now tap";
    $("corner-step").textContent = `${start} its ${STEPS[corners.length % 4]}.`;
  }
  canvas.onclick = (tap) => {
    const scale = canvas.width / canvas.clientWidth;
    corners = [...(corners.length === 4 ? [] : corners), [Math.round(tap.offsetX * scale), Math.round(tap.offsetY * scale)]];
    draw();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    await api("corners", "PUT", { corners_px: corners, width_mm: +form.width_mm.value, length_mm: +form.length_mm.value });
    notice("Saved in the config. Restart the line to use it, and check the pickers' places, which count from the window. Calibrated arms need calibrating again.");
  };
  draw();
}
