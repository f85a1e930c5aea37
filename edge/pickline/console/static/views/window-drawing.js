// Draws the window on the camera's picture: numbered corners, the upstream edge, and the belt's direction.

const UPSTREAM = "#f5b841";
const OUTLINE = "#34c77b";

const middle = (one, other) => [(one[0] + other[0]) / 2, (one[1] + other[1]) / 2];
const between = (one, other, share) => one.map((value, axis) => value + share * (other[axis] - value));

/** `corners` may be fewer than four, while they are being marked. */
export function drawWindow(canvas, picture, corners) {
  const pen = canvas.getContext("2d");
  // Marks keep their size on the screen, however far the picture is shrunk.
  const unit = canvas.width / (canvas.clientWidth || canvas.width);
  pen.drawImage(picture, 0, 0);
  pen.font = `600 ${14 * unit}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  stroke(pen, corners.length === 4 ? [...corners, corners[0]] : corners, OUTLINE, 2 * unit);
  stroke(pen, corners.slice(0, 2), UPSTREAM, 8 * unit);
  if (corners.length === 4) drawDirection(pen, corners, unit);
  corners.forEach((corner, index) => label(pen, String(index + 1), corner, index < 2 ? UPSTREAM : OUTLINE, unit));
}

function drawDirection(pen, corners, unit) {
  const entry = middle(corners[0], corners[1]);
  const exit = middle(corners[2], corners[3]);
  const tip = between(entry, exit, 0.7);
  const angle = Math.atan2(exit[1] - entry[1], exit[0] - entry[0]);
  const barb = (turn) => [tip[0] - 24 * unit * Math.cos(angle + turn), tip[1] - 24 * unit * Math.sin(angle + turn)];
  stroke(pen, [between(entry, exit, 0.3), tip], "#fff", 4 * unit);
  stroke(pen, [barb(0.5), tip, barb(-0.5)], "#fff", 4 * unit);
  label(pen, "Pieces come in here", entry, UPSTREAM, unit);
}

function stroke(pen, points, tint, width) {
  pen.strokeStyle = tint;
  pen.lineWidth = width;
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

/** A text on a patch, moved into the picture if it would cross the edge. */
function label(pen, text, place, tint, unit) {
  const width = pen.measureText(text).width + 12 * unit;
  const height = 22 * unit;
  const x = Math.min(Math.max(place[0], width / 2), pen.canvas.width - width / 2);
  const y = Math.min(Math.max(place[1], height / 2), pen.canvas.height - height / 2);
  pen.fillStyle = tint;
  pen.fillRect(x - width / 2, y - height / 2, width, height);
  pen.fillStyle = "#0e1116";
  pen.fillText(text, x, y);
}
