// One colour for each material and each way in which a piece ends.

const PALETTE = ["#a78bfa", "#f5d547", "#f472b6", "#4ade80", "#22d3ee", "#fb7185"];
const colours = new Map(
  Object.entries({
    brick: "#ff8a5b",
    concrete: "#7db8ff",
    tile: "#5eead4",
    unknown: "#b4bcc8",
    wood: "#d9a066",
    metal: "#94a3ff",
    plastic: "#f0abfc",
    cardboard: "#e3d58a",
    picked: "#34c77b",
    missed: "#f0524d",
    skipped: "#f5b841",
    unconfirmed: "#a78bfa",
    not_wanted: "#5b6878",
  }),
);

export function colour(name) {
  if (!colours.has(name)) colours.set(name, PALETTE[colours.size % PALETTE.length]);
  return colours.get(name);
}
