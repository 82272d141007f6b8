// How things look: the page's colours, and a shape for each state, so that none rests on colour.

const theme = {};

/** Take the colours from the page, which has its own for light, dark and print. */
function readTheme(player) {
  const style = getComputedStyle(player);
  for (const name of ["paper", "ink", "muted", "rule", "dropped", "down"]) {
    theme[name] = style.getPropertyValue(`--${name}`).trim();
  }
}

/** A wash for one side of a partition. Hues lie far apart, and keep off the red of a timeout. */
const tintOf = (side) => `hsl(${50 + ((230 + 160 * side) % 260)} 60% 50% / 0.2)`;

// Shapes of radius 1. `colour` names one of the theme's; without it, a shape has its agent's.
const LOOKS = {
  active: { fill: "M1 0A1 1 0 1 0 -1 0A1 1 0 1 0 1 0" },
  decided: { fill: "M-1 -1H1V1H-1Z" },
  inactive: { stroke: "M.6 0A.6 .6 0 1 0 -.6 0A.6 .6 0 1 0 .6 0", colour: "muted" },
  crashed: { stroke: "M-.8 -.8L.8 .8M-.8 .8L.8 -.8", colour: "ink" },
  faulty: { fill: "M0 -1.2L1.15 .9H-1.15Z" },
  absent: { stroke: "M-.7 0H.7", colour: "muted" },
  waiting: { stroke: "M0 -1.5A1.5 1.5 0 1 1 -1.5 0", colour: "muted" },
  // These are for the key alone.
  recruitment: { fill: "M-1.7 -.2H.5V-.8L1.7 0L.5 .8V.2H-1.7Z", colour: "ink" },
  message: { fill: "M.5 0A.5 .5 0 1 0 -.5 0A.5 .5 0 1 0 .5 0", colour: "muted" },
  drop: { stroke: "M-.7 -.7L.7 .7M-.7 .7L.7 -.7", colour: "dropped" },
  timeout: { fill: "M1.6 0A1.6 1.6 0 1 0 -1.6 0A1.6 1.6 0 1 0 1.6 0", colour: "dropped", opacity: 0.3 },
};
for (const look of Object.values(LOOKS)) look.path = new Path2D(look.fill ?? look.stroke);

const LINK_LOOKS = {
  up: { name: "up", colour: "muted", dashes: [], opacity: 0.7, width: 1 },
  down: { name: "down", colour: "down", dashes: [3, 3], opacity: 0.9, width: 2.2 },
  partitioned: { name: "across the partition", colour: "dropped", dashes: [5, 4], opacity: 1, width: 1 },
};

function lookOf({ down, faulty, active, decidedAt }) {
  if (down) return "crashed";
  if (faulty) return "faulty";
  if (!active) return "inactive";
  return decidedAt === null ? "active" : "decided";
}

function icon(name, clusterColour) {
  const look = LOOKS[name];
  const colour = theme[look.colour] ?? clusterColour;
  const paint = look.fill ? { fill: colour } : { fill: "none", stroke: colour, "stroke-width": 0.3 };
  const path = element("path", { d: look.fill ?? look.stroke, opacity: look.opacity ?? 1, ...paint });
  return element("svg", { class: "icon", viewBox: "-1.7 -1.7 3.4 3.4", "aria-label": name }, path);
}

function linkIcon({ colour, dashes, width }) {
  const paint = { stroke: theme[colour], "stroke-width": width + 0.5, "stroke-dasharray": dashes.join(" ") };
  const line = element("line", { x1: 0, x2: 24, y1: 8, y2: 8, ...paint });
  return element("svg", { class: "icon wide", viewBox: "0 0 24 16", "aria-hidden": true }, line);
}
